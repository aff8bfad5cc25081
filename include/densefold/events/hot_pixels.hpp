#pragma once

#include <vector>

#include "densefold/context.hpp"
#include "densefold/events/options.hpp"
#include "densefold/events/view.hpp"

#pragma GCC visibility push(default)
namespace densefold::events {

struct hot_pixel_options {
  sensor_size sensor{};
  double max_rate_hz = 0;
  input_rules rules{};
};

/// The pixels, row by row, that fire faster than the rate over the events' whole span, and more
/// than once. `transform::drop` removes them.
std::vector<pixel> find_hot_pixels(context& ctx, const view& events,
                                   const hot_pixel_options& options);

}  // namespace densefold::events
#pragma GCC visibility pop
