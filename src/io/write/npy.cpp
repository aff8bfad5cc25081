#include "io/write/npy.hpp"

#include <algorithm>
#include <bit>
#include <optional>
#include <vector>

#include "base/errors.hpp"
#include "densefold/io/write.hpp"
#include "io/table_columns.hpp"
#include "io/write/host_data.hpp"
#include "io/write/output_file.hpp"

namespace densefold::io {
namespace {

using namespace densefold::detail;

static_assert(std::endian::native == std::endian::little);

struct [[gnu::packed]] event_record {
  std::int64_t t;
  std::uint16_t x;
  std::uint16_t y;
  std::int8_t p;
};
constexpr std::string_view event_descr = "[('t', '<i8'), ('x', '<u2'), ('y', '<u2'), ('p', '|i1')]";

void write_records(output_file& file, const table_columns& events) {
  constexpr std::size_t records_per_block = std::size_t{1} << 14;
  std::vector<event_record> block;
  for (std::size_t first = 0; first < events.t.size(); first += block.size()) {
    block.resize(std::min(records_per_block, events.t.size() - first));
    for (std::size_t i = first; i < first + block.size(); ++i) {
      block[i - first] = {events.t[i], events.x[i], events.y[i], events.p[i]};
    }
    file.write(block.data(), block.size() * sizeof(event_record));
  }
}

}  // namespace

void write_npy(const std::filesystem::path& path, const tensor_view& values) {
  require_host_data("write_npy", values.memory);
  // Our shape of no axes has no elements; NumPy's has one.
  const extents shape = values.shape.rank() == 0 ? extents{0} : values.shape;
  output_file file(path);
  file.write(npy_header(descr_of(values.dtype), shape[0], shape.without_first()));
  file.write(values.bytes().data, values.bytes().size);
  file.commit();
}

void write_npy(const std::filesystem::path& path, const events::table& events) {
  const table_columns columns(events);
  output_file file(path);
  file.write(npy_header(event_descr, events.size(), {}));
  write_records(file, columns);
  file.commit();
}

struct npy_writer::state {
  state(const std::filesystem::path& path, const extents& shape, std::optional<dtype> element)
      : file(path), item_shape(shape), type(element) {
    file.allow_signals();
  }

  std::string header(std::uint64_t num_items) const {
    return npy_header(type ? descr_of(*type) : event_descr, num_items, item_shape);
  }

  void begin_once() {
    if (has_begun) return;
    if (!expected && !file.can_overwrite()) {
      fail<argument_error>("npy_writer: a pipe needs the number of items first; call expect");
    }
    // Without the count, write zeros for a header, so that an unfinished file written in place
    // cannot be loaded.
    file.write(expected ? header(*expected) : std::string(header(0).size(), '\0'));
    has_begun = true;
  }

  output_file file;
  extents item_shape;
  std::optional<dtype> type;  ///< Unset for events.
  std::optional<std::uint64_t> expected;
  std::uint64_t count = 0;
  bool has_begun = false;
};

npy_writer::npy_writer(const std::filesystem::path& path, const extents& item_shape, dtype type)
    : state_(std::make_unique<state>(path, item_shape, type)) {}
npy_writer::npy_writer(const std::filesystem::path& path)
    : state_(std::make_unique<state>(path, extents{}, std::nullopt)) {}
npy_writer::npy_writer(npy_writer&&) noexcept = default;
npy_writer& npy_writer::operator=(npy_writer&&) noexcept = default;
npy_writer::~npy_writer() = default;

bool npy_writer::needs_count() const { return !state_->file.can_overwrite(); }

void npy_writer::expect(std::uint64_t count) {
  if (state_->has_begun) fail<argument_error>("npy_writer: expect must come before the first item");
  state_->expected = count;
}

void npy_writer::append(const tensor_view& item) {
  require_host_data("npy_writer", item.memory);
  if (item.shape != state_->item_shape || item.dtype != state_->type) {
    fail<argument_error>("npy_writer: the item is ", to_string(item.dtype), " ",
                         to_string(item.shape), ", which is not what the writer was made for");
  }
  state_->begin_once();
  state_->file.write(item.data, item.size_bytes());
  ++state_->count;
}

void npy_writer::append(const events::view& events) {
  require_host_data("npy_writer", events.memory);
  if (state_->type) fail<argument_error>("npy_writer: it was made for tensors, and given events");
  const table_columns columns(events);
  state_->begin_once();
  write_records(state_->file, columns);
  state_->count += events.size;
}

void npy_writer::commit() {
  const std::optional<std::uint64_t> expected = state_->expected;
  if (expected && *expected != state_->count) {
    fail<data_error>("npy_writer: expected ", *expected, " items, but got ", state_->count,
                     "; has the input changed?");
  }
  state_->begin_once();
  if (!expected) state_->file.overwrite_start(state_->header(state_->count));
  state_->file.commit();
}

const std::filesystem::path& npy_writer::unfinished_path() const {
  return state_->file.temporary_path();
}

}  // namespace densefold::io
