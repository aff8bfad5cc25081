#pragma once

#include <cstdint>
#include <optional>

#include "densefold/context.hpp"
#include "densefold/events/options.hpp"
#include "densefold/events/stream.hpp"
#include "densefold/events/transform.hpp"
#include "densefold/events/view.hpp"
#include "densefold/tensor.hpp"

#pragma GCC visibility push(default)
namespace densefold::events {

/// The members without comments are as in `frame_options`.
struct histogram_options {
  sensor_size sensor{};
  std::int64_t bins = 10;
  std::int32_t cutoff = 10;  ///< At least 1. A value above 255 acts as 255.
  /// Whether a count is taken modulo 256 before the cutoff, as in RVT's "fastmode". By default it
  /// saturates, except under `convention::rvt`.
  std::optional<bool> wraps{};
  std::optional<std::int64_t> start_us{};
  std::optional<std::int64_t> end_us{};
  windowing windows{};
  events::transform transform{};
  events::convention convention = convention::densefold;
  std::optional<memory_kind> memory{};
  input_rules rules{};
};

/// RVT's input: event counts, as (2 bins, height, width) uint8, with all OFF bins before all ON
/// bins. Bins are those of `frames`. `convention::rvt` finds them in float32, as RVT does.
tensor stacked_histogram(context& ctx, const view& events, const histogram_options& options);
void stacked_histogram_into(context& ctx, const view& events, const histogram_options& options,
                            const mutable_tensor_view& out);
extents stacked_histogram_shape(context& ctx, const view& events, const histogram_options& options);
stream stream_stacked_histogram(const context& ctx, const histogram_options& options);

}  // namespace densefold::events
#pragma GCC visibility pop
