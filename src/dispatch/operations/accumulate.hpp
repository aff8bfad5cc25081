#pragma once

#include <cstddef>
#include <cstdint>

#include "base/host_device.hpp"
#include "densefold/dtype.hpp"
#include "densefold/events/options.hpp"
#include "densefold/events/view.hpp"
#include "dispatch/operations/remap.hpp"

namespace densefold::detail {

inline constexpr std::int32_t max_sensor_side = 65535;
inline constexpr std::int32_t max_sensor_pixels = 1 << 26;

inline constexpr std::int64_t usual_backstep_us = 10'000;

/// `events::input_rules`, with nothing left to a default.
struct event_rules {
  events::on_outside_sensor outside_sensor = events::on_outside_sensor::drop;
  events::on_time_jump time_jump = events::on_time_jump::error;
  std::int64_t max_backstep_us = usual_backstep_us;
  std::int64_t max_gap_us = events::input_rules{}.max_gap_us;
};

constexpr event_rules settled(const events::input_rules& rules, events::convention whose) {
  const bool holds_any =
      whose == events::convention::rvt && rules.time_jump == events::on_time_jump::error;
  return {rules.outside_sensor, rules.time_jump,
          rules.max_backstep_us.value_or(holds_any ? events::no_limit : usual_backstep_us),
          rules.max_gap_us};
}

/// Finds what planning needs to know about columns or records. Raises no faults.
struct survey_operation {
  event_rules rules{};
  bool wants_extent = false;  ///< Find the largest coordinates instead of the times.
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
  /// `weighted`: the remainder of an event at `begin`. `latest` and `recent`: the time that ages
  /// run to, which with `fraction` is no earlier than any event of the slice.
  std::int64_t anchor = 0;
  double fraction = 0;  ///< In [0, 1), added to `anchor`.
};

enum class slice_axis : std::uint8_t { time, index };

/// What a cell keeps, and how it becomes an output value. dispatch/operations/event_math.hpp has
/// the arithmetic.
enum class accumulator : std::uint8_t {
  /// The number of the slice's events, saturated. Only with this accumulator may slices overlap or
  /// be by index.
  count,
  /// An event of slice k has the remainder r = scale (t - begin) + anchor, in [0, span). It gives
  /// ±(span - r) to output k, and ±r to output k + 1 if there is one. Sums are divided by `span`,
  /// and fit int64.
  weighted,
  /// The latest time in this slice or an earlier one, as exp(-age / tau); 0 if there is none.
  latest,
  /// The `depth` latest such times, as TORE's logarithms of their ages. Each channel becomes
  /// `depth` planes, the newest first.
  recent,
  /// ON events less OFF events in this slice and all earlier ones, clamped to ±`cutoff`. The sum
  /// fits int32.
  net,
};

/// Whether a cell outlives its slice.
constexpr bool carries_over(accumulator kind) {
  return kind != accumulator::count && kind != accumulator::weighted;
}

/// Turns the events of any number of pushes into one (channels, height, width) output a slice.
/// Every event is checked and tallied, whether or not it is in a slice; there may be no slices.
/// With `slots`, it is instead a stream, which dispatch/operations/stream_step.hpp describes.
struct accumulate_operation {
  enum argument : std::size_t {
    slices,  ///< A `slice` for each output, on the host.
    output,  ///< Written, and complete after `finish`.
    table,   ///< Only if the `remap` has one.
  };

  events::sensor_size sensor{};
  detail::remap remap{};  ///< An event that it drops still counts for time and for slicing.
  event_rules rules{};
  std::uint64_t expected_events = 0;  ///< A hint, for choosing how to divide the work.
  std::uint64_t slots = 0;            ///< For a stream: the most slices that are open at once.
  std::int64_t scale = 0;             ///< `weighted`.
  std::int64_t span = 1;              ///< `weighted`.
  double tau_us = 1;                  ///< `latest`.
  detail::accumulator accumulator = accumulator::count;
  slice_axis axis = slice_axis::time;
  /// `count`: any but bool. `net`: int8. Otherwise a float type.
  dtype output_type = dtype::int16;
  std::uint32_t channels = 1;   ///< 2 puts ON in a plane after OFF. `weighted` and `net` have 1.
  std::uint32_t depth = 1;      ///< `recent`.
  std::int32_t cutoff = 128;    ///< `net`.
  bool wraps = false;           ///< `net`, and `count` of uint8: modulo 256, and not saturated.
  bool off_is_negative = true;  ///< `weighted`.
  bool is_one_push = false;     ///< A promise that all events come at once.

  DENSEFOLD_HOST_DEVICE constexpr events::sensor_size picture() const {
    return remap.size_from(sensor);
  }
  DENSEFOLD_HOST_DEVICE constexpr std::uint32_t pixels() const {
    return static_cast<std::uint32_t>(picture().width) * picture().height;
  }
  DENSEFOLD_HOST_DEVICE constexpr std::uint32_t cells() const { return pixels() * channels; }
  /// In one output.
  DENSEFOLD_HOST_DEVICE constexpr std::uint64_t values() const {
    return std::uint64_t{cells()} * depth;
  }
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
