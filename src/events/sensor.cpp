#include "densefold/events/sensor.hpp"

#include "core/dispatcher.hpp"
#include "core/fail.hpp"
#include "events/event_input.hpp"

namespace densefold::events {

sensor_size bounding_sensor(context& ctx, const view& events) {
  using namespace densefold::detail;
  dispatcher& dispatch = dispatcher::start_call(ctx);
  const event_input in("bounding_sensor", events);
  const survey_result found =
      dispatch.run(survey_operation{.wants_extent = true}, {}, in.get()).survey;
  if (found.max_x >= max_sensor_side || found.max_y >= max_sensor_side) {
    fail<limit_error>("bounding_sensor: coordinates reach x = ", found.max_x,
                      " and y = ", found.max_y, ", but a sensor has at most ", max_sensor_side,
                      " pixels on a side; give the sensor's size, so that such events are dropped");
  }
  return {static_cast<std::int32_t>(found.max_x + 1), static_cast<std::int32_t>(found.max_y + 1)};
}

}  // namespace densefold::events
