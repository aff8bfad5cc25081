#include <algorithm>
#include <bit>
#include <vector>

#include "core/fail.hpp"
#include "densefold/io/write.hpp"
#include "io/output_file.hpp"

namespace densefold::io {
namespace {

using namespace densefold::detail;
using namespace std::string_view_literals;

static_assert(std::endian::native == std::endian::little);

struct [[gnu::packed]] event_record {
  std::int64_t t;
  std::uint16_t x;
  std::uint16_t y;
  std::int8_t p;
};
constexpr std::string_view event_descr = "[('t', '<i8'), ('x', '<u2'), ('y', '<u2'), ('p', '|i1')]";
constexpr std::size_t records_per_block = std::size_t{1} << 14;

/// As in "'<f4'". The letter is the first of NumPy's name for the type.
std::string descr_of(dtype type) {
  return concat("'", size_of(type) == 1 ? '|' : '<', to_string(type)[0], size_of(type), "'");
}

void write_header(output_file& file, std::string_view descr, const extents& shape) {
  constexpr std::string_view magic = "\x93NUMPY\x01\x00"sv;
  constexpr std::size_t alignment = 64;

  std::string text = concat("{'descr': ", descr, ", 'fortran_order': False, 'shape': (");
  for (const std::int64_t size : shape) text += concat(size, ", ");
  text += shape.rank() == 0 ? "0, )}" : ")}";  // Our empty shape has no elements; NumPy's has one.

  const std::size_t used = magic.size() + sizeof(std::uint16_t) + text.size();
  text.append(alignment - 1 - used % alignment, ' ').append("\n");
  const auto length = static_cast<std::uint16_t>(text.size());
  file.write(magic.data(), magic.size());
  file.write(&length, sizeof(length));
  file.write(text.data(), text.size());
}

}  // namespace

void write_npy(const std::filesystem::path& path, const tensor& values) {
  if (values.memory() == memory_kind::device) {
    fail<argument_error>(
        "write_npy: the tensor is in device memory; bring it to the host with copy_to");
  }
  output_file file(path);
  write_header(file, descr_of(values.dtype()), values.shape());
  file.write(values.bytes().data, values.bytes().size);
  file.commit();
}

void write_npy(const std::filesystem::path& path, const events::table& events) {
  const std::size_t count = events::view(events).size;  // Checks that the columns agree.
  output_file file(path);
  write_header(file, event_descr, {static_cast<std::int64_t>(count)});
  std::vector<event_record> block;
  for (std::size_t first = 0; first < count; first += block.size()) {
    block.resize(std::min(records_per_block, count - first));
    for (std::size_t i = first; event_record & record : block) {
      record = {events.t[i], events.x[i], events.y[i], events.p[i]};
      ++i;
    }
    file.write(block.data(), block.size() * sizeof(event_record));
  }
  file.commit();
}

}  // namespace densefold::io
