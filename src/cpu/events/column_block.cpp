#include "cpu/events/column_block.hpp"

#include <algorithm>

#include "core/visit_dtype.hpp"

namespace densefold::detail::cpu {
namespace {

/// Values from `first` on: the field's own if `is_usable` and they lie as an array of `T` does.
template <class T, class Convert>
const T* as_array(const field_reader& field, bool is_usable, std::uint64_t first, std::size_t size,
                  T* __restrict copy, const Convert& convert) {
  if (field.stride == 0) return std::fill_n(copy, size, 0) - size;
  const std::byte* start = field.first + first * field.stride;
  const bool is_array = size_of(field.type) == sizeof(T) && field.stride == sizeof(T) &&
                        reinterpret_cast<std::uintptr_t>(start) % alignof(T) == 0;
  if (is_array && is_usable) return reinterpret_cast<const T*>(start);

  visit_integer(field.type, [&]<class Stored>(Stored) {
    const auto gather = [&](std::size_t stride) {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < size; ++i) {
        copy[i] = static_cast<T>(convert(load_unaligned<Stored>(start + i * stride)));
      }
    };
    // With a constant stride the compiler can use vectors.
    field.stride == sizeof(Stored) ? gather(sizeof(Stored)) : gather(field.stride);
  });
  return copy;
}

const std::uint16_t* as_coordinates(const field_reader& field, std::int32_t side,
                                    std::uint64_t first, std::size_t size, std::uint16_t* copy) {
  // Read as unsigned, a negative int16 is outside any but the largest sensors.
  const bool is_usable = field.type == dtype::uint16 || side <= 1 << 15;
  return as_array(field, is_usable, first, size, copy, [](auto value) {
    return std::min<std::uint64_t>(to_int64(value), max_sensor_side);
  });
}

}  // namespace

plain_columns column_block::load(const event_reader& events, events::sensor_size sensor,
                                 std::uint64_t first, std::size_t size) {
  plain_columns columns;
  columns.t = as_array(events.t, events.t.type == dtype::int64, first, size, t_,
                       [](auto value) { return to_int64(value); });
  columns.x = as_coordinates(events.x, sensor.width, first, size, x_);
  columns.y = as_coordinates(events.y, sensor.height, first, size, y_);
  columns.p = as_array(events.p, true, first, size, p_, [](auto value) {
    return sizeof value == 1 ? to_int64(value) : std::clamp<std::int64_t>(to_int64(value), -2, 2);
  });
  if (events.p.type == dtype::uint8 || events.p.type == dtype::boolean)
    columns.polarity_mask = 0xFF;
  return columns;
}

}  // namespace densefold::detail::cpu
