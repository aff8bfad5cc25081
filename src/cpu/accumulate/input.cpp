#include "cpu/accumulate/input.hpp"

#include <algorithm>

#include "base/types.hpp"
#include "dispatch/event_columns.hpp"

namespace densefold::detail::cpu {
namespace {

/// The field's values from `first` on, if they are laid out as an aligned array of `T`; else null.
template <class T>
const T* in_place(const field_reader& field, std::uint64_t first) {
  if (size_of(field.type) != sizeof(T) || field.stride != sizeof(T)) return nullptr;
  const std::byte* start = field.first + first * field.stride;
  if (reinterpret_cast<std::uintptr_t>(start) % alignof(T) != 0) return nullptr;
  return reinterpret_cast<const T*>(start);
}

const std::uint16_t* as_coordinates(const field_reader& field, std::int32_t side,
                                    std::uint64_t first, std::size_t size, std::uint16_t* copy) {
  // Read as unsigned, a negative int16 is outside any but the largest sensors.
  const bool is_usable = field.type == dtype::uint16 || side <= 1 << 15;
  const auto* own = in_place<std::uint16_t>(field, first);
  if (own != nullptr && is_usable) return own;
  read_coordinates(field, first, size, copy);
  return copy;
}

}  // namespace

plain_columns column_block::load(const event_reader& events, events::sensor_size sensor,
                                 std::uint64_t first, std::size_t size) {
  plain_columns columns{in_place<std::int64_t>(events.t, first),
                        as_coordinates(events.x, sensor.width, first, size, x_),
                        as_coordinates(events.y, sensor.height, first, size, y_),
                        in_place<std::int8_t>(events.p, first)};
  if (columns.t == nullptr || events.t.type != dtype::int64) {
    read_integers(events.t, first, size, t_);
    columns.t = t_;
  }
  if (columns.p == nullptr) {
    read_values(events.p, first, size, p_, [](auto value) {
      return sizeof value == 1 ? to_int64(value) : std::clamp<std::int64_t>(to_int64(value), -2, 2);
    });
    columns.p = p_;
  }
  if (events.p.type == dtype::uint8 || events.p.type == dtype::boolean) {
    columns.polarity_mask = 0xFF;
  }
  return columns;
}

namespace {

constexpr std::size_t part_bytes = record_layout::part_bytes;

/// Sends the field's lowest bytes to `room` bytes of the words, from `target` on.
void route(record_layout& layout, const field_reader& field, std::size_t target, std::size_t room,
           bool is_read_as_signed) {
  if (field.stride == 0) return;
  const std::size_t size = size_of(field.type);
  const std::size_t kept = std::min(size, room);
  const bool is_signed =
      visit_integer(field.type, []<class T>(T) { return std::numeric_limits<T>::is_signed; });
  const bool misreads_top_bit = size > kept ? is_read_as_signed : is_signed != is_read_as_signed;
  for (std::size_t i = 0; i < size; ++i) {
    const std::size_t source = field.first - layout.first + i;
    record_layout::part& part = layout.parts[source / part_bytes];
    if (i < kept) part.shuffle[target + i] = source % part_bytes;
    if (i >= kept) part.unusual_bits[source % part_bytes] = 0xFF;
    if (i + 1 == kept && misreads_top_bit) part.unusual_bits[source % part_bytes] |= 0x80;
  }
}

}  // namespace

std::optional<record_layout> record_layout::of(const event_reader& events) {
  record_layout layout{.first = events.t.first, .stride = events.t.stride};
  std::uintptr_t begin = UINTPTR_MAX;
  std::uintptr_t end = 0;
  for (const field_reader& field : {events.t, events.x, events.y, events.p}) {
    if (field.stride == 0) continue;
    if (field.stride != layout.stride) return std::nullopt;
    const auto address = reinterpret_cast<std::uintptr_t>(field.first);
    if (address < begin) layout.first = field.first;
    begin = std::min(begin, address);
    end = std::max(end, address + size_of(field.type));
  }
  const std::size_t extent = end - begin;
  if (layout.stride == 0 || extent > std::min(layout.stride, 2 * part_bytes)) return std::nullopt;

  layout.num_parts = extent > part_bytes ? 2 : 1;
  const std::size_t excess = layout.num_parts * part_bytes - extent;
  const std::uint64_t num_last = (excess + layout.stride - 1) / layout.stride;
  layout.num_loadable = events.count - std::min(events.count, num_last);

  for (part& each : layout.parts) each.shuffle.fill(0x80);
  const std::size_t polarity_bytes = std::min<std::size_t>(size_of(events.p.type), 4);
  layout.polarity_shift = static_cast<int>(32 - 8 * polarity_bytes);
  route(layout, events.t, 0, 8, size_of(events.t.type) == 8);
  route(layout, events.x, 8, 2, false);
  route(layout, events.y, 10, 2, false);
  route(layout, events.p, part_bytes - polarity_bytes, polarity_bytes, true);
  return layout;
}

std::size_t record_layout::loadable(std::uint64_t index, std::size_t size) const {
  const std::uint64_t left = num_loadable - std::min(num_loadable, index);
  return std::min<std::uint64_t>(left, size) / group * group;
}

}  // namespace densefold::detail::cpu
