#pragma once

// A voxel grid of events with fractional coordinates, and its arithmetic.

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "core/event_math.hpp"

namespace densefold::detail {

/// How a fractional coordinate is shared between two whole ones.
enum class footprint : std::uint8_t {
  bilinear,
  dsec,       ///< Starts from trunc where floor is meant, which matters between -2 and 0.
  truncated,  ///< Not shared.
};

/// Takes one push of fewer than 2^31 events, which need no repair: their times never fall, and are
/// in [origin, origin + span]. `scale` times `span` fits int64. Events outside the sensor are
/// skipped, and nothing is tallied.
struct splat_operation {
  enum argument : std::size_t {
    output,  ///< (bins, height, width).
    table,   ///< Of the remap.
    /// Float32 x and y for each pixel, on the host. If it is empty, the events' own x and y are
    /// fractional, and there is no table.
    map,
  };

  events::sensor_size sensor{};
  detail::remap remap{};
  std::int64_t bins = 1;
  std::int64_t origin = 0;  ///< Time t lies at the position scale (t - origin) / span.
  std::int64_t scale = 0;
  std::int64_t span = 1;
  detail::footprint footprint = footprint::bilinear;
  dtype output_type = dtype::float32;
  bool off_is_negative = true;

  constexpr std::uint32_t pixels() const {
    return static_cast<std::uint32_t>(remap.size_from(sensor).width *
                                      remap.size_from(sensor).height);
  }
  /// The earlier of a time's two bins.
  constexpr std::int64_t bin_of(std::int64_t time_us) const {
    return scale * (time_us - origin) / span;
  }
};

/// A cell is a sum of weights, each a whole number of these parts of 1.
inline constexpr std::int64_t splat_unit = std::int64_t{1} << 32;

/// The operation with its arguments' addresses resolved.
struct splatter {
  splat_operation op;
  pixel_mover mover;
  const float* map = nullptr;
  event_reader events;

  /// Calls `add(pixel, weight)` for what event i gives to `bin`, which is one of its two.
  template <class Add>
  DENSEFOLD_HOST_DEVICE void operator()(std::uint64_t i, std::int64_t bin, const Add& add) const {
    const std::uint32_t source = map != nullptr ? mover.index_of(events.x[i], events.y[i]) : 0;
    if (source == no_cell) return;
    const double x = map != nullptr ? map[std::size_t{2} * source] : events.x.real_at(i);
    const double y = map != nullptr ? map[std::size_t{2} * source + 1] : events.y.real_at(i);
    const events::sensor_size size = mover.size();
    if (!(x > -2 && x < size.width && y > -2 && y < size.height)) return;

    const std::int64_t distance = op.scale * (events.t[i] - op.origin) - bin * op.span;
    const bool is_positive = mover.is_on(events.p[i]) || !op.off_is_negative;
    const double weight = static_cast<double>(op.span - (distance < 0 ? -distance : distance)) /
                          static_cast<double>(op.span) * (is_positive ? splat_unit : -splat_unit);
    const std::int32_t left = corner_of(x);
    const std::int32_t top = corner_of(y);
    const std::int32_t side = op.footprint == footprint::truncated ? 1 : 2;
    for (std::int32_t row = top; row < top + side; ++row) {
      for (std::int32_t column = left; column < left + side; ++column) {
        if (!is_inside(size, column, row)) continue;
        const double share = side == 1 ? 1 : (1 - fabs(column - x)) * (1 - fabs(row - y));
        add(row * size.width + column, static_cast<std::int64_t>(weight * share));
      }
    }
  }

  DENSEFOLD_HOST_DEVICE std::int32_t corner_of(double value) const {
    const auto truncated = static_cast<std::int32_t>(value);
    return op.footprint == footprint::bilinear && value < truncated ? truncated - 1 : truncated;
  }
};

inline splatter splatter_of(const splat_operation& op, buffers arguments) {
  const std::span map = arguments[splat_operation::map].as<const float>();
  return {op, mover_of(op, arguments), map.empty() ? nullptr : map.data(), {}};
}

}  // namespace densefold::detail
