#include "io/read/hdf5/format/datatype.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "io/read/hdf5/format/file.hpp"

namespace densefold::detail {
namespace {

enum class type_class : std::uint8_t {
  integer,
  floating,
  time,
  string,
  bit_field,
  opaque,
  compound,
  reference,
  enumeration,
  variable_length,
  array,
  complex
};

/// What every datatype message begins with.
struct type_start {
  unsigned version;
  std::uint64_t flags;
  std::size_t size_bytes;

  std::size_t name_alignment() const { return version < 3 ? 8 : 1; }
};

stored_field integer_field(hdf5_cursor& message, const type_start& start, bool is_signed) {
  using enum dtype;
  const bool fills_its_bytes = message.number(4) == 8 * start.size_bytes << 16;
  for (const dtype type : is_signed ? std::array{int8, int16, int32, int64}
                                    : std::array{uint8, uint16, uint32, uint64}) {
    if (fills_its_bytes && size_of(type) == start.size_bytes) {
      return {.type = type, .is_big_endian = (start.flags & 1) != 0};
    }
  }
  return {};
}

/// Recognises IEEE 754 types by the positions and widths of their fields, and by their bias.
stored_field float_field(hdf5_cursor& message, const type_start& start, bool& is_half) {
  using namespace std::string_view_literals;
  const std::string_view layout = message.bytes(12);
  const bool is_single = start.size_bytes == 4 && layout == "\0\0\x20\0\x17\x08\0\x17\x7F\0\0\0"sv;
  const bool is_double =
      start.size_bytes == 8 && layout == "\0\0\x40\0\x34\x0B\0\x34\xFF\x03\0\0"sv;
  const bool is_vax = (start.flags & 64) != 0;
  is_half = !is_vax && start.size_bytes == 2 && layout == "\0\0\x10\0\x0A\x05\0\x0A\x0F\0\0\0"sv;
  if (is_vax || !(is_single || is_double)) return {.is_big_endian = (start.flags & 1) != 0};
  return {.type = is_single ? dtype::float32 : dtype::float64,
          .is_big_endian = (start.flags & 1) != 0};
}

std::vector<stored_field> record_fields(hdf5_cursor& message, const type_start& start,
                                        unsigned depth) {
  std::vector<stored_field> fields;
  for (std::size_t i = 0; i < (start.flags & 0xFFFF); ++i) {
    const std::string_view name = message.name(start.name_alignment());
    const std::size_t offset =
        message.number(start.version < 3 ? 4 : bytes_to_hold(start.size_bytes));
    const bool is_array = start.version == 1 && message.part(28).byte() != 0;
    const hdf5_type member(message, depth + 1);
    message.require(offset + member.size_bytes <= start.size_bytes, "has a field past its record");
    const bool is_plain = member.category == hdf5_type::kind::plain && !is_array;
    stored_field& field = fields.emplace_back(is_plain ? member.fields[0] : stored_field{});
    field.name = name;
    field.offset = offset;
  }
  message.require(!fields.empty(), "has records with no fields");
  return fields;
}

/// An enumeration, such as h5py's bool, is read as its base type. The names are skipped.
stored_field enumeration_field(hdf5_cursor& message, const type_start& start, unsigned depth) {
  const hdf5_type base(message, depth + 1);
  message.require(base.size_bytes == start.size_bytes, "has a type of two sizes");
  const std::size_t count = start.flags & 0xFFFF;
  for (std::size_t i = 0; i < count; ++i) message.name(start.name_alignment());
  message.skip(count * base.size_bytes);
  return base.fields[0];
}

}  // namespace

hdf5_type::hdf5_type(hdf5_cursor& message, unsigned depth) {
  constexpr unsigned deepest = 16, newest = 5;
  const unsigned first = message.byte();
  const type_start start{first >> 4, message.number(3), message.number(4)};
  if (start.version > newest) message.refuse_version(start.version);
  message.require(start.size_bytes > 0 && depth < deepest, "has an impossible type");
  message.file().charge(sizeof(stored_field));
  size_bytes = start.size_bytes;
  const auto skip_base_type = [&] { return hdf5_type(message, depth + 1); };

  switch (static_cast<type_class>(first & 15)) {
    using enum type_class;
    case integer: fields = {integer_field(message, start, (start.flags & 8) != 0)}; return;
    case bit_field: fields = {integer_field(message, start, false)}; return;  // PyTables' bool
    case floating: fields = {float_field(message, start, has_halves)}; return;
    case enumeration: fields = {enumeration_field(message, start, depth)}; return;
    case compound:
      category = kind::record;
      fields = record_fields(message, start, depth);
      return;
    case string: category = kind::fixed_string; return;
    case variable_length: {
      category = (start.flags & 15) == 1 ? kind::variable_string : kind::list;
      const hdf5_type base(message, depth + 1);
      if (base.category != kind::plain) return;
      item = base.fields[0];
      has_halves = base.has_halves;
      return;
    }
    case array: {
      const unsigned rank = message.byte();
      message.skip(start.version < 3 ? 3 + 8 * rank : 4 * rank);
      skip_base_type();
      return;
    }
    case complex: skip_base_type(); return;
    case time: message.skip(2); return;
    case opaque: message.skip(start.flags & 0xFF); return;
    case reference: return;
  }
  message.fail_as("has a type of an unknown class");
}

hdf5_space::hdf5_space(hdf5_cursor message) {
  const unsigned version = message.version(2);
  shape.resize(message.byte());
  const bool has_max_shape = (message.byte() & 1) != 0;
  const bool is_null = message.part(version < 2 ? 5 : 1).byte() == 2 && version == 2;
  double bound = 1;
  for (std::uint64_t& size : shape) {
    size = message.length();
    bound *= std::max(static_cast<double>(size), 1.0);
  }
  message.require(bound <= 0x1p60, "has an impossible shape");
  max_shape = shape;
  const std::uint64_t no_limit = unlimited >> (64 - 8 * message.file().length_bytes());
  for (std::size_t axis = 0; has_max_shape && axis < shape.size(); ++axis) {
    const std::uint64_t most = message.length();
    max_shape[axis] = most == no_limit ? unlimited : most;
    message.require(shape[axis] <= most, "has a shape beyond its own limit");
  }
  if (is_null) shape = max_shape = {0};
}

std::uint64_t hdf5_space::num_elements() const {
  return std::reduce(shape.begin(), shape.end(), std::uint64_t{1}, std::multiplies());
}

}  // namespace densefold::detail
