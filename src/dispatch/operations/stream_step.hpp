#pragma once

// A *stream* is an `accumulate_operation` with `slots`, for slices that are not known in advance
// and outputs that do not fit at once.
//
// Its `slices` argument is empty, and its output has room for `slots` outputs: the k-th slice to be
// opened has slot k % slots. A push only lends its input, whose bytes and list of parts stay valid
// until a `take_step` ends without pausing. There is no `finish`. The caller keeps to these rules:
//
// - It opens a slice when all events before its `begin` have been taken, and no later one. - It
// never takes events up to more than the `end` of an open slice, so every event that is taken
// belongs to every open slice. It may close a slice early, but then takes no more. - Only `count`
// has more than one slice open. - A stream's first `tick_step` or event starts its clock. It ticks
// only when no input is lent.

#include <cstdint>
#include <variant>

#include "dispatch/operations/accumulate.hpp"

namespace densefold::detail {

struct open_step {
  slice opened{};
};

/// Takes the lent events, in order, into the open slices, if there are any. It pauses before the
/// first whose key, a repaired time or an index, is `until` or more. A fault is reported when the
/// faulty event is the next to take, and no sooner. Sets the outcome's `position` and `fault`; if
/// it neither pauses nor faults, also `words`, and `tally` but for `outside_windows`.
struct take_step {
  std::int64_t until = 0;
};

/// Completes the output of the oldest open slice. It stays as it is until its slot's next `open`.
struct close_step {};

/// Moves the clock, as `event_clock::tick` does. Sets nothing in the outcome.
struct tick_step {
  std::int64_t now_us = 0;  ///< Within ±2^61.
};

using stream_step = std::variant<open_step, take_step, close_step, tick_step>;

struct stream_position {
  std::uint64_t num_taken = 0;  ///< Counted over all pushes.
  bool is_paused = false;
  /// The repaired time of the event paused at, or else of the clock, if that has started.
  std::int64_t time_us = 0;
  std::int64_t shift_us = 0;  ///< The clock's, unless it is paused.
};

}  // namespace densefold::detail
