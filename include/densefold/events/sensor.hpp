#pragma once

#include "densefold/context.hpp"
#include "densefold/events/view.hpp"

#pragma GCC visibility push(default)
namespace densefold::events {

/// The smallest sensor that holds every event: (max x + 1, max y + 1), and at least 1×1. It is
/// only a lower bound on the real one. Throws `limit_error` past 65535 on a side.
sensor_size bounding_sensor(context& ctx, const view& events);

}  // namespace densefold::events
#pragma GCC visibility pop
