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

/// Set one of `bins`, `window_us` and `times_us`. All but `depth` are as in `surface_options`.
struct tore_options {
  sensor_size sensor{};
  std::int32_t depth = 0;  ///< How many events a pixel remembers of each polarity, from 1 to 32.
  std::int64_t bins = 0;
  double window_us = 0;
  std::span<const std::int64_t> times_us{};
  std::optional<bool> keep_partial{};
  std::optional<std::int64_t> start_us{};
  std::optional<std::int64_t> end_us{};
  windowing windows{};
  events::transform transform{};
  events::convention convention = convention::densefold;
  std::optional<densefold::dtype> dtype{};  ///< A float type; float32 by default.
  std::optional<memory_kind> memory{};
  input_rules rules{};
};

/// Time-ordered recent events, as (windows, 2 depth, height, width): ON before OFF, as published,
/// and within each the newest first. For an event of age A at the window's end, in microseconds,
/// the value is max(0, ln((min(A, 5e6) + 1) / 151)). Where there is no event it is the greatest,
/// about 10.41. Backends agree within 1e-6 in float32.
tensor tore(context& ctx, const view& events, const tore_options& options);
void tore_into(context& ctx, const view& events, const tore_options& options,
               const mutable_tensor_view& out);
extents tore_shape(context& ctx, const view& events, const tore_options& options);
stream stream_tore(const context& ctx, const tore_options& options);

}  // namespace densefold::events
#pragma GCC visibility pop
