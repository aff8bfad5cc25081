#pragma once

// An `events::transform`, as a backend sees it.

#include <cstdint>

#include "base/host_device.hpp"
#include "densefold/events/view.hpp"

namespace densefold::detail {

/// Goes with a *table* of int32, on the host: the new x of each column, then the new y of each row,
/// -1 for one that is dropped; then, with a mask, a bit for each of the sensor's pixels that is
/// kept.
struct remap {
  events::sensor_size size{};  ///< Of the new picture. 0×0 if pixels stay, and there is no table.
  bool has_mask = false;       ///< Only with a table.
  bool flips_polarity = false;

  DENSEFOLD_HOST_DEVICE constexpr bool has_table() const { return size.width != 0; }
  DENSEFOLD_HOST_DEVICE constexpr events::sensor_size size_from(events::sensor_size sensor) const {
    return has_table() ? size : sensor;
  }
};

inline constexpr std::uint32_t no_cell = UINT32_MAX;

DENSEFOLD_HOST_DEVICE constexpr bool is_inside(events::sensor_size sensor, std::int64_t x,
                                               std::int64_t y) {
  return x >= 0 && x < sensor.width && y >= 0 && y < sensor.height;
}

/// A remap with its table's address resolved.
struct pixel_mover {
  events::sensor_size sensor{};
  remap rule{};
  const std::int32_t* table = nullptr;

  DENSEFOLD_HOST_DEVICE constexpr events::sensor_size size() const {
    return rule.size_from(sensor);
  }
  DENSEFOLD_HOST_DEVICE static constexpr bool is_kept(events::pixel moved) {
    return (moved.x | moved.y) >= 0;
  }

  /// Where an event moves to. The result fails `is_kept` if it is dropped or outside the sensor.
  DENSEFOLD_HOST_DEVICE constexpr events::pixel operator()(std::int64_t x, std::int64_t y) const {
    if (!is_inside(sensor, x, y)) return {-1, -1};
    const events::pixel to = moved(x, y);
    return {is_masked(x, y) ? -1 : to.x, to.y};
  }

  /// The two halves of `operator()`, for a pixel inside the sensor.
  /// @{
  DENSEFOLD_HOST_DEVICE constexpr events::pixel moved(std::int64_t x, std::int64_t y) const {
    if (!rule.has_table()) return {static_cast<std::int32_t>(x), static_cast<std::int32_t>(y)};
    return {table[x], table[sensor.width + y]};
  }
  DENSEFOLD_HOST_DEVICE constexpr bool is_masked(std::int64_t x, std::int64_t y) const {
    const auto bit = static_cast<std::uint32_t>(y * sensor.width + x);
    return rule.has_mask && (table[sensor.width + sensor.height + bit / 32] >> bit % 32 & 1) == 0;
  }
  /// @}

  /// The same as an index, or `no_cell`.
  DENSEFOLD_HOST_DEVICE constexpr std::uint32_t index_of(std::int64_t x, std::int64_t y) const {
    const events::pixel moved = (*this)(x, y);
    return is_kept(moved) ? moved.y * size().width + moved.x : no_cell;
  }

  DENSEFOLD_HOST_DEVICE constexpr bool is_on(std::int64_t p) const {
    return (p > 0) != rule.flips_polarity;
  }
};

}  // namespace densefold::detail
