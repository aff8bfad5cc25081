#pragma once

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
  /// Whether an event that steps back is held at the latest time, as by RVT. If not, it keeps its
  /// own.
  bool holds_times = false;

  /// Whether an event may get another time than it came with, or be dropped for its time.
  DENSEFOLD_HOST_DEVICE constexpr bool may_change_times() const {
    return holds_times || time_jump != events::on_time_jump::error;
  }
};

constexpr event_rules settled(const events::input_rules& rules, events::convention whose) {
  const bool is_rvt = whose == events::convention::rvt;
  const bool holds_any = is_rvt && rules.time_jump == events::on_time_jump::error;
  return {rules.outside_sensor, rules.time_jump,
          rules.max_backstep_us.value_or(holds_any ? events::no_limit : usual_backstep_us),
          rules.max_gap_us, is_rvt};
}

/// Rules under which any step back is a fault. Most events pass them, and need no wait for late
/// ones. So a backend may try these first, and start again with the real ones after a fault.
constexpr event_rules assuming_order(const event_rules& rules) {
  return {rules.outside_sensor, events::on_time_jump::error, 0, rules.max_gap_us};
}

/// The events of one output: those whose repaired time, or rank, is in [begin, end).
/// Neither `begin` nor `end` ever falls from one slice to the next, and both are within ±2^62.
struct slice {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  /// `weighted`: the remainder of an event at `begin`. `latest` and `recent`: the time that ages
  /// run to, which with `fraction` is no earlier than any event of the slice.
  std::int64_t anchor = 0;
  double fraction = 0;  ///< In [0, 1), added to `anchor`.
};

/// What a cell keeps, and how it becomes an output value. dispatch/operations/event_math.hpp has
/// the arithmetic.
enum class accumulator : std::uint8_t {
  /// The number of the slice's events, saturated. Only with this accumulator may slices overlap or
  /// be by count.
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
DENSEFOLD_HOST_DEVICE constexpr bool carries_over(accumulator kind) {
  return kind != accumulator::count && kind != accumulator::weighted;
}

/// How the events of each slice become one (channels, height, width) array.
struct accumulate_rule {
  events::sensor_size sensor{};
  detail::remap remap{};  ///< An event that it drops still counts for time and for slicing.
  event_rules rules{};
  std::int64_t scale = 0;  ///< `weighted`. These two follow from the slices, and do not travel.
  std::int64_t span = 1;
  double tau_us = 1;  ///< `latest`.
  detail::accumulator accumulator = accumulator::count;
  /// `count`: any but bool. `net`: int8. Otherwise a float type.
  dtype output_type = dtype::int16;
  std::uint32_t channels = 1;   ///< 2 puts ON in a plane after OFF. `net` has 1.
  std::uint32_t depth = 1;      ///< `recent`.
  std::int32_t cutoff = 128;    ///< `net`.
  bool wraps = false;           ///< `net`, and `count` of uint8: modulo 256, and not saturated.
  bool off_is_negative = true;  ///< `weighted`.
  bool is_binary = false;       ///< `count`: at most 1, which does not count as saturating.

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

/// The comments say what each kind puts in `event_fault::first` and `second`. It is a whole word,
/// so that the structs which hold one have no padding.
enum class fault_kind : std::uint64_t {  // NOLINT(performance-enum-size)
  none,
  time_range,      ///< The time as stored.
  time_jump,       ///< The event's time after any clock restart, and the latest time before it.
  time_gap,        ///< Likewise.
  outside_sensor,  ///< x and y.
  // The rest are limits, and blame no one event.
  too_many_events,    ///< Their number.
  inexact_sums,       ///< The number of events, and the span.
  inexact_positions,  ///< The number of bins, and the span.
  too_many_windows,   ///< Their number, and the limit.
  full_buffer,        ///< The limit.
  coarse_edges,       ///< The time at which more of a stream's windows overlap than were planned.
};

/// The first event that breaks the rules; if one breaks two, the kind listed first.
struct event_fault {
  fault_kind kind = fault_kind::none;
  std::uint64_t index = 0;  ///< As the events came, counted over all pushes.
  std::int64_t first = 0;
  std::int64_t second = 0;

  DENSEFOLD_HOST_DEVICE constexpr explicit operator bool() const {
    return kind != fault_kind::none;
  }
};

}  // namespace densefold::detail
