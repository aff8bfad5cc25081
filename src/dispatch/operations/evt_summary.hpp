#pragma once

// What a run of words does, whatever came before it. Summaries join associatively, so a stream can
// be cut anywhere and decoded in parallel: summarise each segment, scan, and decode each segment
// from its own state. `{}` is the summary of no words.
//
// `after` gives the state that dispatch/operations/evt_words.hpp would reach, but leaves the tally
// as it was: the segments' own tallies add up. Event counts include those that a stream's start
// leaves unplaced.

#include <cstdint>

#include "base/host_device.hpp"
#include "dispatch/operations/evt_words.hpp"

namespace densefold::detail {

/// The TIME_HIGH words of a run.
template <int Bits>
struct high_summary {
  static constexpr std::uint64_t range = std::uint64_t{1} << Bits;

  std::uint64_t last = 0;  ///< Its upper bits count the wraps since `first`.
  std::uint32_t first = 0;
  bool is_seen = false;

  bool operator==(const high_summary&) const = default;

  DENSEFOLD_HOST_DEVICE static constexpr high_summary of(std::uint32_t value) {
    return {value, value, true};
  }

  /// Whether the run's first TIME_HIGH is more than a repeat of `high`.
  DENSEFOLD_HOST_DEVICE constexpr bool departs_from(std::uint64_t high) const {
    return is_seen && first != high % range;
  }

  DENSEFOLD_HOST_DEVICE constexpr std::uint64_t after(std::uint64_t high) const {
    if (!is_seen) return high;
    evt_state entry{.high = high};
    entry.set_high<Bits>(first);
    return entry.high - first + last;
  }

  DENSEFOLD_HOST_DEVICE constexpr high_summary then(const high_summary& next) const {
    return is_seen ? high_summary{next.after(last), first, true} : next;
  }
};

template <class Format>
struct evt_summary;

template <>
struct evt_summary<evt2> {
  high_summary<evt2::high_bits> high{};
  std::uint64_t events = 0;

  bool operator==(const evt_summary&) const = default;

  DENSEFOLD_HOST_DEVICE static constexpr evt_summary of(evt2::word w) {
    evt_summary one;
    const std::uint32_t kind = evt2::type_of(w);
    if (kind == evt2::time_high) one.high = one.high.of(bits_of(w, 27, 0));
    one.events = kind == evt2::cd_off || kind == evt2::cd_on ? 1 : 0;
    return one;
  }

  DENSEFOLD_HOST_DEVICE constexpr evt_summary then(const evt_summary& next) const {
    return {high.then(next.high), events + next.events};
  }

  DENSEFOLD_HOST_DEVICE constexpr evt_state after(evt_state now) const {
    now.high = high.after(now.high);
    now.has_high = now.has_high || high.is_seen;
    return now;
  }

  /// Whether the run is sure to give all of its `events` when it starts from `now`.
  DENSEFOLD_HOST_DEVICE constexpr bool places_all(const evt_state& now) const {
    return now.has_high || events == 0;
  }
};

template <>
struct evt_summary<evt3> {
  /// The last word of one type. It has no effect unless a TIME_HIGH came first, in this run or
  /// before.
  struct last_word {
    std::uint16_t value = 0;
    bool is_seen = false;
    bool follows_high = false;  ///< In this run.

    bool operator==(const last_word&) const = default;

    DENSEFOLD_HOST_DEVICE constexpr last_word then(bool has_high, last_word next) const {
      return next.is_seen ? last_word{next.value, true, has_high || next.follows_high} : *this;
    }
  };

  high_summary<evt3::high_bits> high{};
  std::uint64_t events = 0;
  std::uint32_t advance = 0;  ///< Of the base, since `base` or the start; at most 2^16.
  last_word low{};            ///< A change of TIME_HIGH inside the run counts as a TIME_LOW of 0.
  last_word row{};
  last_word base{};  ///< With its polarity.
  bool has_vector_events = false;

  bool operator==(const evt_summary&) const = default;

  DENSEFOLD_HOST_DEVICE static constexpr evt_summary of(evt3::word w) {
    evt_summary one;
    const auto payload = static_cast<std::uint16_t>(bits_of(w, 11, 0));
    switch (evt3::type_of(w)) {
      case evt3::addr_y: one.row = {payload, true}; break;
      case evt3::addr_x: one.events = 1; break;
      case evt3::vect_base_x: one.base = {payload, true}; break;
      case evt3::vect_12: return of_vector(payload, 12);
      case evt3::vect_8: return of_vector(bits_of(w, 7, 0), 8);
      case evt3::time_low: one.low = {payload, true}; break;
      case evt3::time_high: one.high = one.high.of(payload); break;
      default: break;
    }
    return one;
  }

  DENSEFOLD_HOST_DEVICE constexpr evt_summary then(const evt_summary& next) const {
    const bool clears_low =
        high.is_seen && next.high.departs_from(high.last) && !next.low.follows_high;
    return {.high = high.then(next.high),
            .events = events + next.events,
            .advance = next.base.is_seen ? next.advance : advanced(advance, next.advance),
            .low = clears_low ? last_word{0, true, true} : low.then(high.is_seen, next.low),
            .row = row.then(high.is_seen, next.row),
            .base = base.then(high.is_seen, next.base),
            .has_vector_events = has_vector_events || next.has_vector_events};
  }

  DENSEFOLD_HOST_DEVICE constexpr evt_state after(evt_state now) const {
    if (low.is_seen) now.low = now.has_high || low.follows_high ? low.value : 0;
    if (high.departs_from(now.high) && !low.follows_high) now.low = 0;
    if (row.is_seen) {
      now.row = bits_of(row.value, 10, 0);
      now.has_row = now.has_high || row.follows_high;
    }
    if (base.is_seen) {
      now.base = bits_of(base.value, 10, 0);
      now.vector_polarity = bits_of(base.value, 11, 11);
      now.has_base = now.has_high || base.follows_high;
    }
    now.base = advanced(now.base, advance);
    now.high = high.after(now.high);
    now.has_high = now.has_high || high.is_seen;
    return now;
  }

  /// Whether the run is sure to give all of its `events` when it starts from `now`.
  DENSEFOLD_HOST_DEVICE constexpr bool places_all(const evt_state& now) const {
    return (now.has_row || events == 0) && (now.has_base || !has_vector_events);
  }

 private:
  DENSEFOLD_HOST_DEVICE static constexpr std::uint32_t advanced(std::uint32_t base,
                                                                std::uint32_t by) {
    return base + by > evt3::max_column ? evt3::max_column + 1 : base + by;
  }

  DENSEFOLD_HOST_DEVICE static constexpr evt_summary of_vector(std::uint32_t mask,
                                                               std::uint32_t width) {
    evt_summary one{.advance = width, .has_vector_events = mask != 0};
    for (; mask != 0; mask &= mask - 1) ++one.events;
    return one;
  }
};

}  // namespace densefold::detail
