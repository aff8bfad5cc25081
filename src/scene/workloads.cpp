#include "scene/workloads.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "densefold/error.hpp"
#include "scene/scene.hpp"

namespace densefold::scene {

events::table standard_scene(std::uint64_t count, events::sensor_size sensor) {
  return generate({sensor, count, standard_count / events_per_us});
}

events::table small_sample() { return generate({small_sensor, small_count, 310'000}); }

events::table repeated(const events::table& once, std::uint64_t count, events::sensor_size sensor) {
  const std::int64_t period_us = once.t.back() - once.t.front() + 1;
  const std::uint64_t last_lap = count == 0 ? 0 : (count - 1) / once.size();
  if (std::abs(static_cast<double>(period_us)) * static_cast<double>(last_lap) > 0x1p60) {
    throw limit_error("the recording would last over 2^60 us if it were repeated so often");
  }
  events::table stream;
  stream.t.reserve(count);
  stream.x.reserve(count);
  stream.y.reserve(count);
  stream.p.reserve(count);
  for (std::int64_t lap = 0; stream.size() < count; ++lap) {
    for (std::size_t i = 0; i < once.size() && stream.size() < count; ++i) {
      const std::uint16_t x = once.x[i];
      stream.push_back(once.t[i] + lap * period_us, x < sensor.width ? (x + lap) % sensor.width : x,
                       once.y[i], once.p[i]);
    }
  }
  return stream;
}

events::representation standard_voxel(events::sensor_size sensor, std::int64_t /*span_us*/) {
  return events::voxel_options{.sensor = sensor, .bins = 5};
}

events::representation standard_frames(events::sensor_size sensor, std::int64_t /*span_us*/) {
  return events::frame_options{.sensor = sensor, .bins = 10};
}

events::representation standard_surface(events::sensor_size sensor, std::int64_t span_us) {
  constexpr std::int64_t count = 20;
  const double window_us = std::max(std::floor(static_cast<double>(span_us) / count), 1.0);
  // With windows this short, the remainder of the span could make more than `count`, so use bins.
  if (window_us < count) {
    return events::surface_options{.sensor = sensor, .bins = count, .tau_us = 2 * window_us};
  }
  return events::surface_options{
      .sensor = sensor, .window_us = window_us, .tau_us = 2 * window_us, .keep_partial = false};
}

bool agrees(std::span<const std::byte> actual, std::span<const std::byte> expected,
            float tolerance) {
  if (actual.size() != expected.size()) return false;
  if (actual.empty() || std::memcmp(actual.data(), expected.data(), actual.size()) == 0) {
    return true;
  }
  const auto floats = [](std::span<const std::byte> bytes) {
    return std::span(reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float));
  };
  return tolerance > 0 &&
         std::ranges::equal(floats(actual), floats(expected), [=](float a, float b) {
           return std::abs(a - b) <= tolerance * std::max(1.0F, std::abs(b));
         });
}

}  // namespace densefold::scene
