#include "event_streams.hpp"

#include <random>

#include "densefold/io.hpp"
#include "scene/scene.hpp"
#include "workload.hpp"

namespace densefold::bench {
namespace {

constexpr const char* street_recording = "recordings/gen41_dense.evt3.raw";
/// The street's rate.
constexpr std::int64_t events_per_us = 25;

}  // namespace

bool has_street_recording() { return std::filesystem::exists(data_path(street_recording)); }

events::table street_stream() {
  const events::table once = io::read(data_path(street_recording)).events;
  const std::int64_t period_us = once.t.back() - once.t.front() + 1;
  events::table stream;
  for (std::int64_t lap = 0; stream.size() < large_count; ++lap) {
    for (std::size_t i = 0; i < once.size() && stream.size() < large_count; ++i) {
      stream.push_back(once.t[i] + lap * period_us, (once.x[i] + lap) % large_sensor.width,
                       once.y[i], once.p[i]);
    }
  }
  return stream;
}

events::table scene_stream() {
  return scene::generate({large_sensor, large_count, large_count / events_per_us});
}

events::table noise_stream() {
  std::mt19937_64 random(1);
  events::table stream;
  for (std::uint64_t i = 0; i < large_count; ++i) {
    const std::uint64_t bits = random();
    stream.push_back(i / events_per_us, (bits >> 32) % large_sensor.width,
                     static_cast<std::uint32_t>(bits) / 2 % large_sensor.height, bits % 2);
  }
  return stream;
}

events::table hot_pixel_stream() {
  events::table stream;
  for (std::uint64_t i = 0; i < large_count; ++i) stream.push_back(i / events_per_us, 640, 360, 1);
  return stream;
}

events::table small_stream() { return scene::generate({small_sensor, small_count, 310'000}); }

}  // namespace densefold::bench
