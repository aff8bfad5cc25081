#include "events/plan/checks.hpp"

#include "base/errors.hpp"

namespace densefold::detail {

void throw_fault(std::string_view call, const accumulate_operation& op, const event_fault& fault) {
  const message event = compose(during(call), "event ", fault.index);
  switch (fault.kind) {
    case fault_kind::time_jump:
      fail<data_error>(event, " is at ", fault.first, " us, which is ", fault.second - fault.first,
                       " us before an earlier event; ",
                       setting("max_backstep_us", op.rules.max_backstep_us), ". Sort the events",
                       hint("sort"), ", or set ", option("time_jump"),
                       " to drop such events, or to restart if the clock was reset");
    case fault_kind::time_gap:
      fail<data_error>(event, " is at ", fault.first, " us, which is ", fault.first - fault.second,
                       " us after the events before it; ",
                       setting("max_gap_us", op.rules.max_gap_us),
                       ". Remove the event, or raise the limit if the gap is real");
    case fault_kind::outside_sensor:
      fail<data_error>(event, " is at (", fault.first, ", ", fault.second, "), outside the ",
                       op.sensor.width, "x", op.sensor.height, " sensor. Check the sensor's size",
                       hint("sensor"), ", or set ", option("outside_sensor"), " to drop");
    default:
      fail<data_error>(event, " has the time ", fault.first,
                       " us; times must stay within ±2^61, also after clock restarts");
  }
}

}  // namespace densefold::detail
