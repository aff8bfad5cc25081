#pragma once

#include <algorithm>
#include <cstdint>

#include "dispatch/operations/job.hpp"

namespace densefold::detail {

/// What the rules have made of a stream's events so far. It goes from chunk to chunk.
struct intake {
  events::sensor_size sensor{};
  event_rules rules{};
  std::int64_t floor_us = no_time;  ///< An event that steps back to before this is held here.

  event_clock clock{};
  event_summary events{};  ///< Those before any fault.
  event_tally tally{};
  event_fault fault{};

  /// Time has passed without an event, or the first is about to come.
  void tick(std::int64_t now_us) {
    if (!events.has_times()) {
      clock = event_clock::starting_at(now_us);
      events.first_us = now_us;
    }
    clock.tick(now_us);
    events.latest_us = clock.latest_us;
  }

  /// A `tick` from the caller. If it comes before all events, none can be earlier than it.
  void advance_to(std::int64_t now_us) {
    if (!events.has_times()) floor_us = now_us;
    tick(now_us);
  }

  /// Counts events that have gone through the clock.
  void add(std::uint64_t count, std::int64_t earliest_us) {
    events = {events.count + count, std::min(events.first_us, earliest_us), clock.latest_us};
  }

  /// Takes event i as the next. After a fault, nothing else has changed.
  checked_event check(const event_reader& source, std::uint64_t i) {
    event_clock after = clock;
    const checked_event event = check_event(source, i, sensor, rules, floor_us, after, tally);
    if (event.fault) {
      fault = event.fault;
      fault.index = events.count;
    } else {
      clock = after;
      add(1, event.time_us);
    }
    return event;
  }

  /// No event that is still to come has a repaired time before this.
  std::int64_t horizon_us() const {
    return events.has_times() ? std::max(clock.horizon_us(rules), floor_us) : no_time;
  }
};

}  // namespace densefold::detail
