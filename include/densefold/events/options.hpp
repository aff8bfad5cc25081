#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>

#include "densefold/report.hpp"

#pragma GCC visibility push(default)
namespace densefold::events {

/// Whose definition of a tensor to follow.
enum class convention : std::uint8_t {
  densefold,  ///< Loses no event at an edge or at the end.
  // What these projects give, with the quirks that trained models have seen.
  tonic,
  rvt,
  e2vid,
  dsec,
  spikingjelly,
};

/// Makes a tensor of each window's events alone, and stacks those along a new first axis. Set
/// `list`, or one of `duration_us` and `count`. The arrays are borrowed for the call; a stream
/// copies them. An empty one is refused.
///
/// Windows are half-open, but under `convention::rvt` include their end. Under the default
/// convention, bins divide a window of time itself. Under the others, and in a window of `count`
/// events, they divide the span from its first event to its last.
struct windowing {
  /// Microseconds. They may overlap, and be in any order.
  std::optional<std::span<const interval>> list{};
  std::int64_t duration_us = 0;  ///< Windows this long.
  std::int64_t count = 0;        ///< Windows of this many events, or of as many as there are.
  /// Where the windows of `duration_us` or `count` end, in any order. By default they follow one
  /// another from the first event, or from `start_us`, and a last, partial one is kept.
  std::optional<std::span<const std::int64_t>> ends_us{};
  /// From one such window's start to the next, in microseconds or events. By default its length.
  std::int64_t step = 0;
};

enum class on_outside_sensor : std::uint8_t {
  drop,   ///< After slicing, and counted in the report.
  error,  ///< A `data_error` names the first.
};

/// What becomes of an event that is more than `max_backstep_us` behind the latest time.
enum class on_time_jump : std::uint8_t {
  error,    ///< A `data_error` names the first.
  drop,     ///< After slicing, and counted in the report.
  restart,  ///< The clock was reset: shift this event and all later ones to follow the one before.
};

inline constexpr std::int64_t no_limit = std::numeric_limits<std::int64_t>::max();

/// How to treat awkward input. Whatever is dropped or repaired is counted in the report.
struct input_rules {
  on_outside_sensor outside_sensor = on_outside_sensor::drop;
  on_time_jump time_jump = on_time_jump::error;
  /// An event at most this far behind the latest lands by its own time, as if the events were
  /// sorted. Real cameras step back. By default 10 ms. `convention::rvt` instead holds it at the
  /// latest time so far, and by default has `no_limit`, if a jump would be an error.
  std::optional<std::int64_t> max_backstep_us{};
  /// A time more than this far ahead is a `data_error`, rather than a run of empty windows.
  std::int64_t max_gap_us = 3'600'000'000;
};

}  // namespace densefold::events
#pragma GCC visibility pop
