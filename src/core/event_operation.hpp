#pragma once

#include <cstddef>
#include <cstdint>

#include "densefold/dtype.hpp"
#include "densefold/events/options.hpp"
#include "densefold/events/view.hpp"

namespace densefold::detail {

inline constexpr std::int32_t max_sensor_side = 65535;
inline constexpr std::int32_t max_sensor_pixels = 1 << 26;

/// Finds what planning needs to know about columns or records. Raises no faults.
struct survey_operation {
  events::input_rules rules{};
  bool wants_extent = false;  ///< The coordinates, in place of the times.
};

struct survey_result {
  std::int64_t first_us = 0;
  /// The latest repaired time. If the times hold a fault, this may be any value, which lets a
  /// backend look at only the end of the stream.
  std::int64_t latest_us = 0;
  std::int64_t max_x = 0;  ///< Never below 0.
  std::int64_t max_y = 0;
};

/// The events of one output: those whose repaired time, or index, is in [begin, end).
/// Neither `begin` nor `end` ever falls from one slice to the next, and both are within ±2^62.
struct slice {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  /// `weighted`: the remainder of an event at `begin`. `latest`: the time that ages run to, which
  /// with `fraction` is no earlier than any event of the slice.
  std::int64_t anchor = 0;
  double fraction = 0;  ///< `latest`: in [0, 1), added to `anchor`.
};

enum class slice_axis : std::uint8_t { time, index };

/// What a cell keeps, and how it becomes an output value. core/event_math.hpp has the arithmetic.
enum class accumulator : std::uint8_t {
  /// The number of the slice's events, saturated. Only these slices may overlap or be by index.
  count,
  /// An event of slice k has the remainder r = scale (t - begin) + anchor, in [0, span). It gives
  /// ±(span - r) to output k, and ±r to output k + 1 if there is one. Sums are divided by `span`,
  /// and fit int64.
  weighted,
  /// The latest time in this slice or an earlier one, as exp(-age / tau); 0 if there is none.
  latest,
};

/// Turns the events of any number of pushes into one (channels, height, width) output a slice.
/// Every event is checked and tallied, whether or not it is in a slice; there may be no slices.
/// With `slots`, it is instead a stream, which core/stream_step.hpp describes.
struct accumulate_operation {
  enum argument : std::size_t {
    slices,  ///< A `slice` for each output, on the host.
    output,  ///< Written, and complete after `finish`.
  };

  events::sensor_size sensor{};
  events::input_rules rules{};
  std::uint64_t expected_events = 0;  ///< A hint, for choosing how to divide the work.
  std::uint64_t slots = 0;            ///< For a stream: the most slices that are open at once.
  std::int64_t scale = 0;             ///< `weighted`.
  std::int64_t span = 1;              ///< `weighted`.
  double tau_us = 1;                  ///< `latest`.
  detail::accumulator accumulator = accumulator::count;
  slice_axis axis = slice_axis::time;
  dtype output_type = dtype::int16;  ///< `count`: any but bool. Otherwise float32 or float64.
  std::uint32_t channels = 1;        ///< 2 puts ON in a plane after OFF. `weighted` has 1.
  bool off_is_negative = true;       ///< `weighted`.
  bool is_one_push = false;          ///< A promise that all events come at once.

  constexpr std::uint32_t pixels() const {
    return static_cast<std::uint32_t>(sensor.width) * static_cast<std::uint32_t>(sensor.height);
  }
  constexpr std::uint32_t cells() const { return pixels() * channels; }
};

enum class fault_kind : std::uint8_t { none, time_range, time_jump, time_gap, outside_sensor };

/// The first event that breaks the rules; if one breaks two, the kind listed first. It ends the
/// operation: later pushes are ignored, and the output and tallies are unspecified.
struct event_fault {
  fault_kind kind = fault_kind::none;
  std::uint64_t index = 0;  ///< Counted over all pushes.
  /// `outside_sensor`: x and y. `time_range`: the time as stored, and 0. Otherwise the event's
  /// time after any clock restart, and the latest time before it.
  std::int64_t first = 0;
  std::int64_t second = 0;
};

}  // namespace densefold::detail
