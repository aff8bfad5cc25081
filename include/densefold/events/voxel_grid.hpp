#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "densefold/context.hpp"
#include "densefold/events/options.hpp"
#include "densefold/events/stream.hpp"
#include "densefold/events/transform.hpp"
#include "densefold/events/view.hpp"
#include "densefold/tensor.hpp"

#pragma GCC visibility push(default)
namespace densefold::events {

struct voxel_options {
  sensor_size sensor{};
  std::int64_t bins = 0;
  /// The span, both ends included. By default from the first event to the latest.
  std::optional<std::int64_t> start_us{};
  std::optional<std::int64_t> end_us{};
  /// Gives the cells that are not 0 a mean of 0 and a deviation of 1, or if they are all equal
  /// makes them 0. The deviation is that of a population, or under `convention::dsec` of a sample.
  bool normalize = false;
  /// A (height, width, 2) array on the host: the fractional x and y to which each pixel's events
  /// move, before any `transform`. It is borrowed, as `windows` are.
  std::span<const float> rectify_map{};
  /// Makes the grid (bins, 2, height, width), OFF before ON, and both weigh +1. `normalize` takes
  /// the two together.
  bool separate_polarities = false;
  windowing windows{};
  events::transform transform{};
  events::convention convention = convention::densefold;
  std::optional<densefold::dtype> dtype{};  ///< A float type; float32 by default.
  std::optional<memory_kind> memory{};      ///< The result's memory. By default the events'.
  input_rules rules{};
};

/// A (bins, height, width) grid. With t0 the start and D the span, an event lies at position
/// (bins - 1)(t - t0) / D, and the two nearest bins share its weight linearly: +1 for ON, -1 for
/// OFF. With 3 bins and D = 100, an ON event at t0 + 10 gives 0.8 to bin 0 and 0.2 to bin 1.
/// With D = 0 all goes to bin 0. Sums are exact and divided by D once, so every backend gives the
/// same bits. The number of events times D must be below 2^63.
///
/// With a `rectify_map`, or float columns x and y, the four nearest pixels share the weight too.
/// Each share is then a multiple of 2^-32, and what falls outside the grid is lost.
///
/// `convention::e2vid` is the default grid, but truncates fractional coordinates.
/// `convention::dsec` is too, but has DSEC's weights where a coordinate is between -2 and 0.
/// `convention::tonic`: (bins, 1, height, width), float64 by default. The position is
/// bins (t - t0) / D, and what falls past the last bin is lost. A bool polarity counts +1 always.
tensor voxel_grid(context& ctx, const view& events, const voxel_options& options);

/// The same, into `out`, whose shape must be `voxel_grid_shape`. Allocates nothing once warm.
void voxel_grid_into(context& ctx, const view& events, const voxel_options& options,
                     const mutable_tensor_view& out);

extents voxel_grid_shape(context& ctx, const view& events, const voxel_options& options);

/// The same, a bin at a time, from events that come in chunks.
stream stream_voxel_grid(const context& ctx, const voxel_options& options);

}  // namespace densefold::events
#pragma GCC visibility pop
