#include "events/plan/checks.hpp"

#include "base/errors.hpp"

namespace densefold::detail {

void throw_too_many_windows(std::string_view call, std::uint64_t count, std::uint64_t limit) {
  fail<limit_error>(during(call), "there would be ", count, " windows or bins, past the limit of ",
                    limit, "; ask for fewer, or raise ", option("max_windows"));
}

void throw_fault(std::string_view call, events::sensor_size sensor, const event_rules& rules,
                 const event_fault& fault) {
  const message event = compose(during(call), "event ", fault.index);
  switch (fault.kind) {
    case fault_kind::time_jump:
      fail<data_error>(event, " is at ", fault.first, " us, which is ", fault.second - fault.first,
                       " us before an earlier event; ",
                       setting("max_backstep_us", rules.max_backstep_us), ". Sort the events",
                       hint("sort"), ", or set ", option("time_jump"),
                       " to drop such events, or to restart if the clock was reset");
    case fault_kind::time_gap:
      fail<data_error>(event, " is at ", fault.first, " us, which is ", fault.first - fault.second,
                       " us after the events before it; ", setting("max_gap_us", rules.max_gap_us),
                       ". Remove the event, or raise the limit if the gap is real");
    case fault_kind::outside_sensor:
      fail<data_error>(event, " is at (", fault.first, ", ", fault.second, "), outside the ",
                       sensor.width, "x", sensor.height, " sensor. Check the sensor's size",
                       hint("sensor"), ", or set ", option("outside_sensor"), " to drop");
    case fault_kind::too_many_events:
      fail<limit_error>(during(call), fault.first,
                        " events at once are past the fixed limit of 2^31 - 1; split the stream");
    case fault_kind::inexact_sums:
      fail<limit_error>(during(call), fault.first, " events times a span of ", fault.second,
                        " us reaches 2^63, past which sums are not exact; split the stream");
    case fault_kind::inexact_positions:
      fail<limit_error>(during(call), fault.first, " bins times a span of ", fault.second,
                        " us reaches 2^63; split the stream");
    case fault_kind::too_many_windows: throw_too_many_windows(call, fault.first, fault.second);
    case fault_kind::full_buffer:
      fail<limit_error>(during(call), "the stream must hold more than ", fault.first,
                        " events at once; ask for shorter windows, or raise ",
                        option("max_buffered_events"));
    case fault_kind::coarse_edges:
      fail<limit_error>(during(call), "at ", fault.first,
                        " us, float64 is too coarse for edges of such short windows; give a whole "
                        "number of microseconds");
    default:
      fail<data_error>(event, " has the time ", fault.first,
                       " us; times must stay within ±2^61, also after clock restarts");
  }
}

}  // namespace densefold::detail
