#pragma once

#include <cstdint>
#include <limits>

#pragma GCC visibility push(default)
namespace densefold::events {

/// Whose definition of a tensor to follow.
enum class convention : std::uint8_t {
  densefold,  ///< Loses no event at an edge or at the end.
  tonic,      ///< What tonic gives, with the quirks that trained models have seen.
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
  /// A time at most this far behind is held at the latest time so far. Real cameras do this.
  std::int64_t max_backstep_us = 10'000;
  /// A time more than this far ahead is a `data_error`, rather than a run of empty windows.
  std::int64_t max_gap_us = 3'600'000'000;
};

}  // namespace densefold::events
#pragma GCC visibility pop
