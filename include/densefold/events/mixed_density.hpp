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
struct density_options {
  sensor_size sensor{};
  std::int64_t bins = 10;  ///< At most 62.
  /// From 0 to 127: sums are clamped to ±this. Without one, they have the range of int8.
  std::optional<std::int32_t> cutoff = 32;
  /// Whether a sum wraps around in 8 bits before the cutoff. By default it saturates, except under
  /// `convention::rvt`.
  std::optional<bool> wraps{};
  std::optional<std::int64_t> start_us{};
  std::optional<std::int64_t> end_us{};
  windowing windows{};
  events::transform transform{};
  events::convention convention = convention::densefold;
  std::optional<memory_kind> memory{};
  input_rules rules{};
};

/// RVT's mixed-density stack, as (bins, height, width) int8. Channel k is ON events less OFF events
/// in the first 2^-(bins - 1 - k) of the span, and so the last channel has them all. With 3 bins
/// and a span of 100, they end before 25, before 50, and at 100. `convention::rvt` finds these
/// edges in float32, as RVT does.
tensor mixed_density(context& ctx, const view& events, const density_options& options);
void mixed_density_into(context& ctx, const view& events, const density_options& options,
                        const mutable_tensor_view& out);
extents mixed_density_shape(context& ctx, const view& events, const density_options& options);
stream stream_mixed_density(const context& ctx, const density_options& options);

}  // namespace densefold::events
#pragma GCC visibility pop
