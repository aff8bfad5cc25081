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

/// Set `tau_us`, and one of `bins`, `window_us` and `times_us`. The rest is as in `frame_options`.
struct surface_options {
  sensor_size sensor{};
  std::int64_t bins = 0;
  double window_us = 0;
  /// A surface at each of these times, which never fall, from all the events before it.
  std::span<const std::int64_t> times_us{};
  double tau_us = 0;
  double overlap = 0;
  std::optional<bool> keep_partial{};
  std::optional<std::int64_t> start_us{};
  std::optional<std::int64_t> end_us{};
  bool merge_polarities = false;
  windowing windows{};
  events::transform transform{};
  events::convention convention = convention::densefold;
  /// A float type. By default float32, or float64 under `convention::tonic`.
  std::optional<densefold::dtype> dtype{};
  std::optional<memory_kind> memory{};
  input_rules rules{};
};

/// One surface a window, as (windows, 2, height, width), OFF before ON: exp(-age / tau), where age
/// runs from the cell's latest event, in this window or an earlier one, to the window's nominal
/// end. A cell with no event yet is 0. With windows and tau of 10, an event at the start gives
/// e^-1, then e^-2. Backends agree within 2e-7 in float32, and 1e-14 of the value in float64.
tensor time_surface(context& ctx, const view& events, const surface_options& options);

/// The same, into `out`, whose shape must be `time_surface_shape`. Allocates nothing once warm.
void time_surface_into(context& ctx, const view& events, const surface_options& options,
                       const mutable_tensor_view& out);

extents time_surface_shape(context& ctx, const view& events, const surface_options& options);

/// The same, a surface at a time, from events that come in chunks.
stream stream_time_surface(const context& ctx, const surface_options& options);

}  // namespace densefold::events
#pragma GCC visibility pop
