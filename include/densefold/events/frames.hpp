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

/// Set exactly one of `bins`, `window_us`, `count` and `count_bins`. With `windows`, set `bins` or
/// `count_bins` to divide each, or nothing for one frame each.
struct frame_options {
  sensor_size sensor{};
  std::int64_t bins = 0;        ///< This many frames of equal duration.
  double window_us = 0;         ///< Frames of this duration.
  std::int64_t count = 0;       ///< Frames of this many events.
  std::int64_t count_bins = 0;  ///< This many frames of equally many events. 1 gives an image.
  /// What a frame shares with the next: microseconds with `window_us`, events with `count`, and
  /// otherwise a fraction between -1 and 1. A negative overlap leaves gaps.
  double overlap = 0;
  /// Whether a last, partial window is kept. By default it is, except under `convention::tonic`.
  std::optional<bool> keep_partial{};
  /// The span, when slicing by time. By default from the first event to the latest. Bins include
  /// `end_us`; windows, being half-open, stop before it.
  std::optional<std::int64_t> start_us{};
  std::optional<std::int64_t> end_us{};
  bool merge_polarities = false;  ///< One channel in place of two.
  bool binary = false;            ///< 1 where a cell has any event, in place of the count.
  windowing windows{};
  events::transform transform{};
  events::convention convention = convention::densefold;
  std::optional<densefold::dtype> dtype{};  ///< Any but bool; int16 by default.
  std::optional<memory_kind> memory{};      ///< The result's memory. By default the events'.
  input_rules rules{};
};

/// Event counts, as (frames, 2, height, width), OFF before ON. With t0 the start and D the span,
/// an event falls in bin min(bins - 1, floor(bins (t - t0) / D)). Windows are half-open: times
/// 0, 10 and 20 in windows of 10 give three frames. There is always at least one frame. A count
/// saturates at the type's maximum, which for float32 is 2^24, and for float16 2048.
///
/// `convention::tonic` slices as tonic does, which loses the last events of most streams.
///
/// `convention::spikingjelly`: float32 by default. Bins last floor(D / bins), or have
/// floor(N / count_bins) of the N events, and the last also takes all that remains. There are
/// ceil(D / window_us) windows, and the last includes its end: times 0, 10 and 20 in windows of 10
/// give two frames. It takes no `count`, `overlap` or fraction of a microsecond.
tensor frames(context& ctx, const view& events, const frame_options& options);

/// The same, into `out`, whose shape must be `frames_shape`. Allocates nothing once warm.
void frames_into(context& ctx, const view& events, const frame_options& options,
                 const mutable_tensor_view& out);

extents frames_shape(context& ctx, const view& events, const frame_options& options);

/// The same, a frame at a time, from events that come in chunks.
stream stream_frames(const context& ctx, const frame_options& options);

}  // namespace densefold::events
#pragma GCC visibility pop
