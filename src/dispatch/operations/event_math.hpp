#pragma once

// The arithmetic of one event and of one cell, for the host and the device.

#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <utility>

#include "base/float_output.hpp"
#include "base/host_device.hpp"
#include "densefold/report.hpp"
#include "dispatch/buffer.hpp"
#include "dispatch/operations/accumulate.hpp"

namespace densefold::detail {

/// Times within this of zero can be added and subtracted without overflow.
inline constexpr std::int64_t max_time_us = std::int64_t{1} << 61;

template <class T>
DENSEFOLD_HOST_DEVICE inline T load_unaligned(const std::byte* address) {
  T value;
  memcpy(&value, address, sizeof value);
  return value;
}

/// The nearest `To`. It works in the type `From`, so that narrow values make narrow vectors.
template <class To, class From>
DENSEFOLD_HOST_DEVICE constexpr To saturated(From value) {
  using from = portable::numeric_limits<From>;
  using to = portable::numeric_limits<To>;
  constexpr To least = to::min();
  constexpr To greatest = to::max();
  if constexpr (from::is_signed && (!to::is_signed || from::digits > to::digits)) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number here
    if (value < static_cast<From>(least)) value = static_cast<From>(least);
  }
  if constexpr (from::digits > to::digits) {
    if (value > static_cast<From>(greatest)) value = static_cast<From>(greatest);
  }
  return static_cast<To>(value);
}

/// A huge uint64 stays huge and positive.
template <class T>
DENSEFOLD_HOST_DEVICE constexpr std::int64_t to_int64(T value) {
  return saturated<std::int64_t>(value);
}

/// A `field` with its address resolved.
struct field_reader {
  const std::byte* first = nullptr;
  std::uint32_t stride = 0;
  dtype type = dtype::int8;

  DENSEFOLD_HOST_DEVICE std::int64_t operator[](std::uint64_t index) const {
    if (stride == 0) return 0;
    const std::byte* address = first + index * stride;
    switch (type) {
      case dtype::int64: return load_unaligned<std::int64_t>(address);
      case dtype::int32: return load_unaligned<std::int32_t>(address);
      case dtype::int16: return load_unaligned<std::int16_t>(address);
      case dtype::int8: return load_unaligned<std::int8_t>(address);
      case dtype::uint64: return to_int64(load_unaligned<std::uint64_t>(address));
      case dtype::uint32: return load_unaligned<std::uint32_t>(address);
      case dtype::uint16: return load_unaligned<std::uint16_t>(address);
      default: return load_unaligned<std::uint8_t>(address);
    }
  }

  DENSEFOLD_HOST_DEVICE bool is_real() const {
    return type == dtype::float32 || type == dtype::float64;
  }

  /// For a field that may be of floats.
  DENSEFOLD_HOST_DEVICE float real_at(std::uint64_t index) const {
    if (type == dtype::float32) return load_unaligned<float>(first + index * stride);
    if (type != dtype::float64) return static_cast<float>((*this)[index]);
    return static_cast<float>(load_unaligned<double>(first + index * stride));
  }
};

/// Reads an array on the host.
template <class T>
field_reader column_reader(const T* values) {
  return {reinterpret_cast<const std::byte*>(values), sizeof(T), dtype_of<T>()};
}

struct event_reader {
  field_reader t, x, y, p;
  std::uint64_t count = 0;

  DENSEFOLD_HOST_DEVICE bool has_fractions() const { return x.is_real() || y.is_real(); }

  /// For checking events with fractional coordinates, which are never outside the sensor.
  DENSEFOLD_HOST_DEVICE event_reader without_fractions() const {
    return has_fractions() ? event_reader{t, {}, {}, p, count} : *this;
  }

  event_reader subrange(std::uint64_t begin, std::uint64_t end) const {
    if (begin == end) return {};
    const auto from = [begin](const field_reader& f) {
      return field_reader{f.first + begin * f.stride, f.stride, f.type};
    };
    return {from(t), from(x), from(y), from(p), end - begin};
  }
};

inline event_reader reader_of(const input& in) {
  const auto resolve = [&](const field& f) {
    if (f.stride == 0 || in.events.count == 0) return field_reader{};
    return field_reader{in.parts[f.part].data + f.offset, f.stride, f.type};
  };
  const event_format& format = in.events;
  return {resolve(format.t), resolve(format.x), resolve(format.y), resolve(format.p), format.count};
}

inline event_reader reader_of(const input& in, const sample& own) {
  return reader_of(in.part_for(own));
}

/// The reverse of `reader_of`, for four whole columns. `parts` holds the list of their buffers.
inline input columns_of(const event_reader& events, memory_kind memory,
                        std::array<buffer, 4>& parts) {
  if (events.count == 0) return {{}, encoding::columns};
  const auto column = [&](std::uint8_t part, const field_reader& values) {
    parts.at(part) = to_read(values.first, events.count * values.stride, memory);
    return field{0, values.stride, part, values.type};
  };
  return {parts,
          encoding::columns,
          {events.count, column(0, events.t), column(1, events.x), column(2, events.y),
           column(3, events.p)}};
}

/// The first index in [low, high) of which `is_before` is false, or else `high`.
DENSEFOLD_CALLS_EITHER_SIDE
template <class Index, class Predicate>
DENSEFOLD_HOST_DEVICE constexpr Index first_not(Index low, Index high, const Predicate& is_before) {
  while (low < high) {
    const Index middle = low + (high - low) / 2;
    is_before(middle) ? low = middle + 1 : high = middle;
  }
  return low;
}

/// Modulo 2^64, for sums that overflow only after a fault, where their value no longer matters.
DENSEFOLD_HOST_DEVICE constexpr std::int64_t wrapping_sum(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}

DENSEFOLD_HOST_DEVICE constexpr bool is_valid_time(std::int64_t t) {
  return t >= -max_time_us && t <= max_time_us;
}

DENSEFOLD_HOST_DEVICE constexpr bool is_on(std::int64_t p) { return p > 0; }

DENSEFOLD_HOST_DEVICE constexpr bool is_odd_polarity(std::int64_t p) { return p < -1 || p > 1; }

/// What the rules make of one event's time.
struct time_verdict {
  /// The repaired time. A dropped event has the latest, and a faulty one its own.
  std::int64_t time_us = 0;
  fault_kind fault = fault_kind::none;
  bool restarted = false;
  bool reordered = false;
  bool held = false;
  bool dropped = false;
};

/// Checks and repairs times in the order in which they come.
///
/// A restart depends only on two neighbouring stored times, so the state is a prefix sum (the
/// shift) followed by a prefix maximum, and can be found by a parallel scan.
struct event_clock {
  std::int64_t latest_us = 0;    ///< The running maximum of the shifted times.
  std::int64_t previous_us = 0;  ///< The last time, as stored.
  std::int64_t shift_us = 0;     ///< The sum of the restarts so far.

  DENSEFOLD_HOST_DEVICE static constexpr event_clock starting_at(std::int64_t first_us) {
    return {first_us, first_us, 0};
  }

  /// Time has passed without an event.
  DENSEFOLD_HOST_DEVICE constexpr void tick(std::int64_t now_us) {
    if (now_us > latest_us) latest_us = now_us;
  }

  /// An event that steps back to before `floor_us` is held there.
  DENSEFOLD_HOST_DEVICE constexpr time_verdict advance(std::int64_t t, const event_rules& rules,
                                                       std::int64_t floor_us = no_time) {
    using events::on_time_jump;
    time_verdict verdict;
    if (!is_valid_time(t)) return {t, fault_kind::time_range};
    if (rules.time_jump == on_time_jump::restart && previous_us - t > rules.max_backstep_us) {
      shift_us += previous_us - t;
      verdict.restarted = true;
    }
    previous_us = t;
    verdict.time_us = t + shift_us;
    if (!is_valid_time(verdict.time_us)) return {t, fault_kind::time_range};

    const std::int64_t step = verdict.time_us - latest_us;
    if (step > rules.max_gap_us) {
      verdict.fault = fault_kind::time_gap;
    } else if (step >= 0) {
      latest_us = verdict.time_us;
    } else if (-step <= rules.max_backstep_us) {
      if (rules.holds_times) floor_us = latest_us;
      verdict.held = verdict.time_us < floor_us;
      verdict.reordered = !verdict.held;
      if (verdict.held) verdict.time_us = floor_us;
    } else if (rules.time_jump == on_time_jump::error) {
      verdict.fault = fault_kind::time_jump;
    } else {
      // Under `restart`, only a long run of small steps back comes here.
      verdict.dropped = rules.time_jump == on_time_jump::drop;
      verdict.held = !verdict.dropped;
      verdict.time_us = latest_us;
    }
    return verdict;
  }

  /// No later event will have a repaired time before this.
  DENSEFOLD_HOST_DEVICE constexpr std::int64_t horizon_us(const event_rules& rules) const {
    // A first time that is out of range starts the clock, before it is found to be a fault.
    if (rules.holds_times || !is_valid_time(latest_us)) return latest_us;
    return latest_us - portable::min(rules.max_backstep_us, latest_us + max_time_us);
  }
};

/// Whether the times as they are stored are not the repaired ones, in order.
constexpr bool has_time_repairs(const event_tally& tally) {
  return tally.time_reordered + tally.time_held + tally.time_dropped + tally.clock_restarts != 0;
}

inline void add_to(event_tally& total, const event_tally& more) {
  total.outside_sensor += more.outside_sensor;
  total.outside_windows += more.outside_windows;
  total.odd_polarity += more.odd_polarity;
  total.time_held += more.time_held;
  total.time_dropped += more.time_dropped;
  total.clock_restarts += more.clock_restarts;
  total.saturated += more.saturated;
  total.time_reordered += more.time_reordered;
}

/// One event after the rules.
struct checked_event {
  event_fault fault{};  ///< Its `index` is left to the caller.
  std::int64_t time_us = 0;
  bool kept = false;  ///< A dropped event still has its time and its place in the slices.
};

/// Applies the rules to event i, which must be the next, and tallies it.
DENSEFOLD_HOST_DEVICE inline checked_event check_event(const event_reader& events, std::uint64_t i,
                                                       events::sensor_size sensor,
                                                       const event_rules& rules,
                                                       std::int64_t floor_us, event_clock& clock,
                                                       event_tally& tally) {
  const time_verdict time = clock.advance(events.t[i], rules, floor_us);
  if (time.fault == fault_kind::time_range) return {{time.fault, 0, time.time_us, 0}};
  if (time.fault != fault_kind::none) return {{time.fault, 0, time.time_us, clock.latest_us}};
  const std::int64_t x = events.x[i];
  const std::int64_t y = events.y[i];
  const bool inside = is_inside(sensor, x, y);
  if (!inside && rules.outside_sensor == events::on_outside_sensor::error) {
    return {{fault_kind::outside_sensor, 0, x, y}};
  }
  tally.outside_sensor += inside ? 0 : 1;
  tally.odd_polarity += is_odd_polarity(events.p[i]) ? 1 : 0;
  tally.time_reordered += time.reordered ? 1 : 0;
  tally.time_held += time.held ? 1 : 0;
  tally.time_dropped += time.dropped ? 1 : 0;
  tally.clock_restarts += time.restarted ? 1 : 0;
  return {{}, time.time_us, inside && !time.dropped};
}

/// What an event adds to its own output and to the next, as numerators over the span.
struct weight_pair {
  std::int64_t own = 0;
  std::int64_t next = 0;
};

DENSEFOLD_HOST_DEVICE constexpr weight_pair weights_of(const accumulate_rule& op, const slice& s,
                                                       std::int64_t time_us, bool on) {
  // Unsigned, for the same reason as `wrapping_sum`.
  const std::uint64_t remainder =
      op.scale * static_cast<std::uint64_t>(time_us - s.begin) + s.anchor;
  const std::uint64_t sign = on || !op.off_is_negative ? 1 : -1;
  return {static_cast<std::int64_t>(sign * (op.span - remainder)),
          static_cast<std::int64_t>(sign * remainder)};
}

/// Where a count saturates. A float stops where it could no longer count by one.
template <class Out>
inline constexpr std::uint64_t max_count = UINT64_MAX >> (64 - std::numeric_limits<Out>::digits);
template <>
inline constexpr std::uint64_t max_count<float16> = std::uint64_t{1} << 11;
template <>
inline constexpr std::uint64_t max_count<float> = std::uint64_t{1} << 24;
template <>
inline constexpr std::uint64_t max_count<double> = std::uint64_t{1} << 53;

template <class Out>
DENSEFOLD_HOST_DEVICE inline Out finish_count(std::uint64_t count, const accumulate_rule& op) {
  const std::uint64_t most = op.is_binary ? 1 : max_count<Out>;
  return to_output<Out>(op.wraps || count < most ? count : most);
}

/// How many events `finish_count` leaves out, by saturating.
template <class Out>
DENSEFOLD_HOST_DEVICE inline std::uint64_t excess_count(std::uint64_t count,
                                                        const accumulate_rule& op) {
  return op.wraps || op.is_binary || count <= max_count<Out> ? 0 : count - max_count<Out>;
}

DENSEFOLD_HOST_DEVICE constexpr std::int8_t finish_net(std::int32_t sum, bool wraps,
                                                       std::int32_t cutoff) {
  if (wraps) sum = ((sum & 0xFF) ^ 0x80) - 0x80;
  const std::int32_t greatest = cutoff < INT8_MAX ? cutoff : INT8_MAX;
  return static_cast<std::int8_t>(sum < -cutoff ? -cutoff : sum > greatest ? greatest : sum);
}

/// A true division, since a reciprocal would give other bits.
template <class Out>
DENSEFOLD_HOST_DEVICE inline Out finish_weighted(std::int64_t sum, std::int64_t span) {
  return to_output<Out>(static_cast<double>(sum) / static_cast<double>(span));
}

/// A time as the value of a cell: later times are greater, and 0 is left to mean "no event".
DENSEFOLD_HOST_DEVICE constexpr std::uint64_t latest_cell(std::int64_t time_us) {
  return static_cast<std::uint64_t>(time_us) + max_time_us + 1;
}
DENSEFOLD_HOST_DEVICE constexpr std::int64_t time_in(std::uint64_t cell) {
  return static_cast<std::int64_t>(cell - 1) - max_time_us;
}

/// For a cell that has had an event. Backends may use a faster exp, within the stated tolerance.
template <class Out>
DENSEFOLD_HOST_DEVICE inline Out finish_latest(std::int64_t latest_us, const slice& s,
                                               double tau_us) {
  const double age = static_cast<double>(s.anchor - latest_us) + s.fraction;
  return to_output<Out>(exp(-age / tau_us));
}

inline constexpr double least_tore_age_us = 150;
inline constexpr std::int32_t greatest_tore_age_us = 5'000'000;

/// The number, at least 1, whose logarithm is TORE's value. Where there was no event, pass any time
/// that is long enough ago.
DENSEFOLD_HOST_DEVICE constexpr double recency(std::int64_t time_us, const slice& s) {
  const double age = time_us > s.anchor - greatest_tore_age_us
                         ? static_cast<double>(s.anchor - time_us) + s.fraction
                         : greatest_tore_age_us;
  return age > least_tore_age_us ? (age + 1) * (1 / (least_tore_age_us + 1)) : 1;
}

/// Where the output has the `rank`-th newest time of a `recent` cell.
DENSEFOLD_HOST_DEVICE constexpr std::uint64_t recent_place(const accumulate_rule& op,
                                                           std::uint32_t cell, std::uint32_t rank) {
  const std::uint64_t planes_before = (cell < op.pixels() ? 0 : op.depth - 1) + rank;
  return planes_before * op.pixels() + cell;
}

}  // namespace densefold::detail
