#pragma once

#include <cstdint>

#include "densefold/events/table.hpp"

namespace densefold::scene {

struct options {
  events::sensor_size sensor{1280, 720};
  std::uint64_t count = 1'000'000;
  std::int64_t duration_us = 100'000;
  std::uint64_t seed = 1;
};

/// A made-up recording: two cars and a ball pass a house and a tree, seen by a camera that drifts.
/// Events lie on the edges that move across the view, ON where a pixel brightens, and one in 32 is
/// noise. All are inside the sensor, at evenly spaced times in [0, duration_us).
///
/// Throws `argument_error` unless the sensor has 1 to 65535 pixels a side and the duration is from
/// 0 to 2^53.
events::table generate(const options& options = {});

}  // namespace densefold::scene
