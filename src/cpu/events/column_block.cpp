#include "cpu/events/column_block.hpp"

#include <algorithm>

#include "dispatch/event_columns.hpp"

namespace densefold::detail::cpu {
namespace {

/// The field's values from `first` on, if they lie as an array of `T` does.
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
  if (events.p.type == dtype::uint8 || events.p.type == dtype::boolean)
    columns.polarity_mask = 0xFF;
  return columns;
}

}  // namespace densefold::detail::cpu
