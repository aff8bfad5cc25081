#include <algorithm>

#include "reference/engines.hpp"

namespace densefold::detail::reference {

void survey_engine::run(const survey_operation& op, buffers arguments, const input& in, outcome&) {
  survey_result* result = arguments[survey_operation::results].as<survey_result>().data();
  for (const sample& each : in.samples) {
    const event_reader events = reader_of(in, each);
    survey_result& found = *result++ = {};
    if (events.count == 0) continue;
    event_clock clock = event_clock::starting_at(found.first_us = found.latest_us = events.t[0]);
    for (std::uint64_t i = 0; i < events.count; ++i) {
      found.max_x = std::max(found.max_x, events.x[i]);
      found.max_y = std::max(found.max_y, events.y[i]);
      if (op.wants_extent) continue;
      const time_verdict verdict = clock.advance(events.t[i], op.rules);
      if (verdict.fault != fault_kind::none) break;
      found.first_us = std::min(found.first_us, verdict.time_us);
      found.latest_us = clock.latest_us;
    }
  }
}

}  // namespace densefold::detail::reference
