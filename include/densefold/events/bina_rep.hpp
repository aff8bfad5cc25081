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
struct bina_rep_options {
  sensor_size sensor{};
  std::int64_t frames = 1;
  std::int32_t bits = 8;  ///< From 1 to 64.
  std::optional<std::int64_t> start_us{};
  std::optional<std::int64_t> end_us{};
  windowing windows{};
  events::transform transform{};
  events::convention convention = convention::densefold;
  std::optional<densefold::dtype> dtype{};  ///< A float type; float32 by default.
  std::optional<memory_kind> memory{};
  input_rules rules{};
};

/// Bina-Rep, as (frames, 2, height, width). The span is cut into `frames` × `bits` bins, as for
/// `frames`. A cell has a bit for each of its bins, set if that has an event, the oldest highest;
/// the number that they make is divided by 2^bits - 1, in float32. With 2 bits, an event in the
/// older bin alone gives 2/3.
tensor bina_rep(context& ctx, const view& events, const bina_rep_options& options);
void bina_rep_into(context& ctx, const view& events, const bina_rep_options& options,
                   const mutable_tensor_view& out);
extents bina_rep_shape(context& ctx, const view& events, const bina_rep_options& options);
stream stream_bina_rep(const context& ctx, const bina_rep_options& options);

/// Makes Bina-Rep from frames that are already counted. `counts` is (frames × bits, ...), of any
/// type but float16, and `out` is a float tensor (frames, ...).
void pack_frames_into(context& ctx, const tensor_view& counts, std::int32_t bits,
                      const mutable_tensor_view& out);

}  // namespace densefold::events
#pragma GCC visibility pop
