#include "scene/scene.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "io/event_rows.hpp"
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

}  // namespace
}  // namespace densefold::test
