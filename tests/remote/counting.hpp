#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <thread>
#include <vector>

#include "densefold/densefold.hpp"

namespace densefold::test {

/// Events whose frame is known without computing it: pixel k of a row has k + `extra` ON events.
struct counting_job {
  counting_job(std::int32_t width, int extra) : options{.sensor = {width, 1}, .bins = 1} {
    expected.resize(2 * width);
    for (std::int32_t x = 0; x < width; ++x) {
      expected[width + x] = static_cast<std::int16_t>(x + extra);
      for (int i = 0; i < x + extra; ++i) {
        events.t.push_back(events.t.size());
        events.x.push_back(x);
      }
    }
    events.y.resize(events.t.size());
    events.p.resize(events.t.size(), 1);
  }

  bool is_right_on(context& ctx) const {
    const tensor frame = events::frames(ctx, events, options);
    return std::ranges::equal(frame.values<std::int16_t>(), expected);
  }

  events::frame_options options;
  events::table events;
  std::vector<std::int16_t> expected;
};

/// For what another thread or process does in its own time.
inline bool eventually(const std::function<bool()>& holds) {
  for (int tries = 0; tries < 6000; ++tries) {
    if (holds()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return false;
}

}  // namespace densefold::test
