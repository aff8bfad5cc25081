#pragma once

// A voxel grid of events with fractional coordinates, and its arithmetic.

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

/// For fewer than 2^31 events, whose times are in [origin, origin + span]. `scale` times `span`
/// fits int64. Events outside the sensor are skipped.
struct splat_rule {
  events::sensor_size sensor{};
  detail::remap remap{};
  std::int64_t bins = 1;
  std::int64_t origin = 0;  ///< Time t lies at the position scale (t - origin) / span.
  std::int64_t scale = 0;
  std::int64_t span = 1;
  detail::footprint footprint = footprint::bilinear;
  bool off_is_negative = true;

  DENSEFOLD_HOST_DEVICE constexpr std::uint32_t pixels() const {
    return static_cast<std::uint32_t>(remap.size_from(sensor).width *
                                      remap.size_from(sensor).height);
  }
  /// The earlier of a time's two bins.
  DENSEFOLD_HOST_DEVICE constexpr std::int64_t bin_of(std::int64_t time_us) const {
    return scale * (time_us - origin) / span;
  }
};

/// Weights are summed in fixed point, where this stands for 1.
inline constexpr std::int64_t splat_unit = std::int64_t{1} << 32;

/// The rule with its data.
struct splatter {
  splat_rule op;
  pixel_mover mover;
  /// Where each of the sensor's pixels moves to. The remap's mask comes before it, and its moves
  /// after it. Without a map, the events' own x and y are fractional, and there is no table.
  const float* map = nullptr;
  event_reader events;

  /// Where an event is. NaN if it is dropped.
  struct point {
    float x, y;
  };

  DENSEFOLD_HOST_DEVICE point mapped(std::int64_t x, std::int64_t y) const {
    if (!is_inside(op.sensor, x, y) || mover.is_masked(x, y)) return {NAN, NAN};
    const float* const place = map + 2 * (y * op.sensor.width + x);
    return {place[0], place[1]};
  }

  DENSEFOLD_HOST_DEVICE point point_of(std::uint64_t i) const {
    if (map != nullptr) return mapped(events.x[i], events.y[i]);
    return {events.x.real_at(i), events.y.real_at(i)};
  }

  /// What an event gives to `bin`, which is one of its two, in units.
  DENSEFOLD_HOST_DEVICE double weight_of(std::int64_t t, std::int64_t p, std::int64_t bin) const {
    const std::int64_t distance = op.scale * (t - op.origin) - bin * op.span;
    const std::int64_t sign = 2 * std::int64_t{mover.is_on(p) || !op.off_is_negative} - 1;
    return static_cast<double>(sign * (op.span - (distance < 0 ? -distance : distance))) /
           static_cast<double>(op.span) * splat_unit;
  }

  /// Whether any pixel could have a share.
  DENSEFOLD_HOST_DEVICE bool is_near(point at) const {
    const auto [width, height] = op.sensor;
    return at.x > -2 && at.x < static_cast<float>(width) && at.y > -2 &&
           at.y < static_cast<float>(height);
  }

  /// Calls `add(pixel, share)` for the pixels around a point.
  template <class Add>
  DENSEFOLD_HOST_DEVICE void spread(point at, double weight, const Add& add) const {
    if (!is_near(at)) return;
    const events::sensor_size size = mover.size();
    const std::int32_t left = corner_of(at.x);
    const std::int32_t top = corner_of(at.y);
    const auto give = [&](std::int32_t column, std::int32_t row, double share) {
      if (!is_inside(op.sensor, column, row)) return;
      const events::pixel to = mover.moved(column, row);
      if (!pixel_mover::is_kept(to)) return;
      add(to.y * size.width + to.x, static_cast<std::int64_t>(weight * share));
    };
    if (op.footprint == footprint::truncated) return give(left, top, 1);
    const auto nearness = [](double whole, double value) { return 1 - fabs(whole - value); };
    give(left, top, nearness(left, at.x) * nearness(top, at.y));
    give(left + 1, top, nearness(left + 1, at.x) * nearness(top, at.y));
    give(left, top + 1, nearness(left, at.x) * nearness(top + 1, at.y));
    give(left + 1, top + 1, nearness(left + 1, at.x) * nearness(top + 1, at.y));
  }

  DENSEFOLD_HOST_DEVICE std::int32_t corner_of(double value) const {
    const auto truncated = static_cast<std::int32_t>(value);
    return op.footprint == footprint::bilinear && value < truncated ? truncated - 1 : truncated;
  }
};

}  // namespace densefold::detail
