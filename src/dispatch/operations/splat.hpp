#pragma once

// Voxel grids in which a weight is shared among pixels: those of events with fractional
// coordinates, and those that a map rectifies.

#include <cmath>
#include <cstdint>

#include "base/host_device.hpp"
#include "dispatch/operations/event_math.hpp"

namespace densefold::detail {

/// How a fractional coordinate is shared between two whole ones.
enum class footprint : std::uint8_t {
  bilinear,
  dsec,       ///< Starts from trunc where floor is meant, which matters between -2 and 0.
  truncated,  ///< Not shared.
};

/// Shares are summed in fixed point, where this stands for 1. That has room for 2^31 events.
inline constexpr std::int64_t splat_unit = std::int64_t{1} << 32;

/// Shares a weight among the sensor's pixels around a point, and then moves them by a remap.
struct spreader {
  pixel_mover mover;
  detail::footprint footprint = footprint::bilinear;

  struct point {
    float x, y;
  };

  DENSEFOLD_HOST_DEVICE constexpr std::uint32_t pixels() const {
    return static_cast<std::uint32_t>(mover.size().width * mover.size().height);
  }

  /// Whether any pixel could have a share. Not so for NaN.
  DENSEFOLD_HOST_DEVICE bool is_near(point at) const {
    const auto [width, height] = mover.sensor;
    return at.x > -2 && at.x < static_cast<float>(width) && at.y > -2 &&
           at.y < static_cast<float>(height);
  }

  /// Calls `add(pixel, share)` for the pixels around a point. `weight` is in units.
  template <class Add>
  DENSEFOLD_HOST_DEVICE void spread(point at, double weight, const Add& add) const {
    if (!is_near(at)) return;
    const std::int32_t left = corner_of(at.x);
    const std::int32_t top = corner_of(at.y);
    const auto give = [&](std::int32_t column, std::int32_t row, double share) {
      if (!is_inside(mover.sensor, column, row)) return;
      const events::pixel to = mover.moved(column, row);
      if (!pixel_mover::is_kept(to)) return;
      add(to.y * mover.size().width + to.x, static_cast<std::int64_t>(weight * share));
    };
    if (footprint == footprint::truncated) return give(left, top, 1);
    give(left, top, nearness(left, at.x) * nearness(top, at.y));
    give(left + 1, top, nearness(left + 1, at.x) * nearness(top, at.y));
    give(left, top + 1, nearness(left, at.x) * nearness(top + 1, at.y));
    give(left + 1, top + 1, nearness(left + 1, at.x) * nearness(top + 1, at.y));
  }

  DENSEFOLD_HOST_DEVICE static double nearness(double whole, double value) {
    return 1 - fabs(whole - value);
  }

  DENSEFOLD_HOST_DEVICE std::int32_t corner_of(double value) const {
    const auto truncated = static_cast<std::int32_t>(value);
    return footprint == footprint::bilinear && value < truncated ? truncated - 1 : truncated;
  }
};

/// A map is linear. So the events are first summed at their own pixels, exactly, and the map then
/// moves each pixel's sum, once for each bin.
struct rectifier : spreader {
  const float* map = nullptr;  ///< x and y for each of the sensor's pixels.

  DENSEFOLD_HOST_DEVICE point point_of(std::uint32_t pixel) const {
    return {map[2 * std::uint64_t{pixel}], map[2 * std::uint64_t{pixel} + 1]};
  }

  /// `value` is the pixel's in the plain grid, in float64. The remap's mask comes before the map.
  template <class Add>
  DENSEFOLD_HOST_DEVICE void move(std::uint32_t pixel, double value, const Add& add) const {
    // Pixel i is also number i of row 0.
    if (!mover.is_masked(pixel, 0)) spread(point_of(pixel), value * splat_unit, add);
  }
};

/// Spreads events with fractional coordinates, whose times are in [origin, origin + span]. `scale`
/// times `span` fits int64.
struct splatter : spreader {
  std::int64_t bins = 1;
  std::int64_t origin = 0;  ///< Time t lies at the position scale (t - origin) / span.
  std::int64_t scale = 0;
  std::int64_t span = 1;
  bool off_is_negative = true;
  std::uint32_t channels = 1;  ///< 2 puts ON in a plane after OFF.
  event_reader events;

  /// In one bin.
  DENSEFOLD_HOST_DEVICE constexpr std::uint32_t cells() const { return channels * pixels(); }
  /// Where the plane of a polarity begins among those.
  DENSEFOLD_HOST_DEVICE constexpr std::uint32_t first_cell_of(std::int64_t p) const {
    return mover.is_on(p) ? cells() - pixels() : 0;
  }

  /// The earlier of a time's two bins.
  DENSEFOLD_HOST_DEVICE constexpr std::int64_t bin_of(std::int64_t time_us) const {
    return scale * (time_us - origin) / span;
  }

  DENSEFOLD_HOST_DEVICE point point_of(std::uint64_t i) const {
    return {events.x.real_at(i), events.y.real_at(i)};
  }

  /// What an event gives to `bin`, which is one of its two, in units.
  DENSEFOLD_HOST_DEVICE double weight_of(std::int64_t t, std::int64_t p, std::int64_t bin) const {
    const std::int64_t distance = scale * (t - origin) - bin * span;
    const std::int64_t sign = 2 * std::int64_t{mover.is_on(p) || !off_is_negative} - 1;
    return static_cast<double>(sign * (span - (distance < 0 ? -distance : distance))) /
           static_cast<double>(span) * splat_unit;
  }
};

}  // namespace densefold::detail
