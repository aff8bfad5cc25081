#pragma once

// Checks and repairs a whole array of events, for work that needs their times in order.

#include <cstdint>
#include <string_view>

#include "dispatch/dispatcher.hpp"
#include "events/plan/slicing.hpp"

namespace densefold::detail {

/// Has the backend apply `op`'s rules to every event. Throws the `data_error` of a fault.
/// Fractional coordinates are not looked at.
event_tally check_events(dispatcher& dispatch, std::string_view call,
                         const accumulate_operation& op, const events::view& events);

/// The span of the repaired times, and the number of events.
stream_summary survey_events(dispatcher& dispatch, std::string_view call,
                             const accumulate_operation& op, const events::view& events);

struct checked_events {
  /// The caller's events; or if a time needed repair, a host copy that lasts until the next call.
  events::view events;
  event_tally tally{};

  static checked_events from(dispatcher& dispatch, std::string_view call,
                             const accumulate_operation& op, const events::view& events);

  std::uint64_t count_before(dispatcher& dispatch, std::int64_t time_us) const;
};

}  // namespace densefold::detail
