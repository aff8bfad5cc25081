#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/events/staged.hpp"

namespace densefold::detail::cpu {

/// At most `block_events` events, filtered in place. Each step is a loop of its own, simple enough
/// for vectors or at least free of branches, and gives an event that it drops an x that no sensor
/// has.
struct filter_block {
  static constexpr std::uint16_t dropped = max_sensor_side;

  std::int64_t* __restrict t;
  std::int16_t* __restrict p;
  std::uint16_t* __restrict x;
  std::uint16_t* __restrict y;
  std::size_t size;

  /// Returns how many.
  std::uint16_t drop_outside(events::sensor_size sensor) const {
    const auto width = static_cast<std::uint16_t>(sensor.width);
    const auto height = static_cast<std::uint16_t>(sensor.height);
    std::uint16_t count = 0;
    for (std::size_t i = 0; i < size; ++i) {
      const std::uint16_t is_outside = int{x[i] >= width} | int{y[i] >= height};
      count += is_outside;
      x[i] |= -is_outside;
    }
    return count;
  }

  template <bool HasMask>
  void move(pixel_mover mover) const {
    if (!mover.rule.has_table()) return;
    mover.rule.has_mask = HasMask;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < size; ++i) {
      const events::pixel at = mover(x[i], y[i]);
      x[i] = static_cast<std::uint16_t>(at.x | at.y >> 31);
      y[i] = static_cast<std::uint16_t>(at.y);
    }
  }

  template <class Keeps>
  void keep_if(const Keeps& keeps) const {
    for (std::size_t i = 0; i < size; ++i) x[i] |= std::uint16_t{keeps(i)} - 1;
  }

  void close_gaps() {
    std::uint16_t num_dropped = 0;
    for (std::size_t i = 0; i < size; ++i) num_dropped += x[i] == dropped ? 1 : 0;
    if (num_dropped == 0) return;
    // Listing those that stay first leaves no load waiting on a store.
    std::uint16_t kept[block_events];
    std::size_t count = 0;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < size; ++i) {
      kept[count] = i;
      count += x[i] != dropped ? 1 : 0;
    }
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t from = kept[i];
      t[i] = t[from];
      p[i] = p[from];
      x[i] = x[from];
      y[i] = y[from];
    }
    size = count;
  }
};

}  // namespace densefold::detail::cpu
