#include "scene/scene.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "densefold/events/decoder.hpp"
#include "io/event_rows.hpp"
#include "io/files.hpp"
#include "io/write/evt_encoder.hpp"
#include "scene/laps.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

TEST(scene, fits_any_sensor_in_time_order) {
  for (const events::sensor_size sensor : {events::sensor_size{1, 1}, {34, 34}, {65535, 3}}) {
    const events::table events =
        scene::generate({.sensor = sensor, .count = 5000, .duration_us = 700});
    ASSERT_EQ(events.size(), 5000U);
    EXPECT_TRUE(std::ranges::is_sorted(events.t));
    EXPECT_EQ(events.t.front(), 0);
    EXPECT_EQ(events.t.back(), 699);
    EXPECT_LT(std::ranges::max(events.x), sensor.width);
    EXPECT_LT(std::ranges::max(events.y), sensor.height);
    // A closed outline brightens as many pixels as it darkens.
    EXPECT_NEAR(std::ranges::count(events.p, 1), 2500, 200);
  }
  EXPECT_TRUE(fails_with<argument_error>({"65535"}, [] { scene::generate({.sensor = {0, 4}}); }));
}

TEST(scene, follows_its_seed) {
  const event_rows first = rows_of(scene::generate({.count = 100, .seed = 7}));
  EXPECT_EQ(first, rows_of(scene::generate({.count = 100, .seed = 7})));
  EXPECT_NE(first, rows_of(scene::generate({.count = 100, .seed = 8})));
}

TEST(encoder, sends_what_sensors_do) {
  events::table events;
  for (const int x : {33, 44, 63, 64, 65, 100}) events.push_back(4100, x, 7, 1);
  events.push_back(4130, 2, 7, 0);
  EXPECT_EQ(detail::evt_encoder(events::raw_format::evt3).encode(events),
            evt3({0x8001, 0x6004, 0x0007, 0x3820, 0x4002, 0x4001, 0x5080, 0x4003, 0x4000, 0x5000,
                  0x2864, 0x8001, 0x8001, 0x6022, 0x0007, 0x2002}));
  events = {{69, 100}, {639, 1}, {7, 2}, {1, 0}};
  EXPECT_EQ(detail::evt_encoder(events::raw_format::evt2).encode(events),
            evt2({0x80000001, 0x1153F807, 0x80000001, 0x80000001, 0x09000802}));
}

TEST(encoder, gives_back_its_events_across_chunks_and_wraps) {
  for (const events::raw_format format : {events::raw_format::evt2, events::raw_format::evt3}) {
    detail::evt_encoder encoder(format);
    events::decoder decoder(format);
    for (const std::int64_t start_us : {5LL, (1LL << 24) - 300, 1LL << 28, (3LL << 34) - 300}) {
      events::table sent = scene::generate({.sensor = {64, 2}, .count = 9000, .duration_us = 700});
      for (std::int64_t& time : sent.t) time += start_us;
      sent.t[4000] -= 3;
      const std::string words = encoder.encode(sent);
      events::table received;
      decoder.decode_into({words.data(), words.size()}, received);
      EXPECT_TRUE(rows_of(received) == rows_of(sent)) << start_us;
    }
    EXPECT_TRUE(fails_with<data_error>({"back"}, [&] { encoder.encode({{0}, {0}, {0}, {0}}); }));
    EXPECT_TRUE(fails_with<data_error>({"2047"}, [&] { encoder.encode({{0}, {2048}, {0}, {0}}); }));
  }
}

TEST(laps, repeat_a_stream_with_its_clock_moved_on_across_wraps) {
  for (const events::raw_format format : {events::raw_format::evt2, events::raw_format::evt3}) {
    constexpr std::int64_t lap_us = 3 * 4096;
    const std::int64_t wrap_us = 1LL << (format == events::raw_format::evt2 ? 34 : 24);
    events::table sent = scene::generate({.count = 1000, .duration_us = lap_us});
    for (std::int64_t& time : sent.t) time += wrap_us - 4 * 4096;
    scene::laps words(format, detail::evt_encoder(format).encode(sent));
    events::decoder decoder(format);
    for (int lap = 0; lap < 3; ++lap) {
      const std::string_view next = words.next();
      events::table received;
      decoder.decode_into({next.data(), next.size()}, received);
      EXPECT_TRUE(rows_of(received) == rows_of(sent)) << lap;
      for (std::int64_t& time : sent.t) time += lap_us;
    }
    EXPECT_TRUE(fails_with<argument_error>({"time"}, [&] { scene::laps(format, "abcd"); }));
  }
}

}  // namespace
}  // namespace densefold::test
