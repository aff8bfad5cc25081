// Descriptors, and the options that errors blame.

#include "events/representations/descriptor.hpp"

#include <gtest/gtest.h>

#include <array>
#include <set>

#include "densefold/events.hpp"

namespace densefold::test {
namespace {

template <class Options, auto... Members>
concept can_be_described =
    requires { detail::parameters_of<Options>(detail::member<Members>{}...); };

using density = events::density_options;
using bina = events::bina_rep_options;
static_assert(can_be_described<density, &density::bins, &density::cutoff, &density::wraps>);
static_assert(!can_be_described<density, &density::bins, &density::cutoff>);
static_assert(!can_be_described<density, &density::bins, &density::cutoff, &density::cutoff>);
static_assert(can_be_described<bina, &bina::frames, &bina::bits>);
static_assert(!can_be_described<bina, &bina::bits>);

std::string blamed_for(const events::representation& what, const events::table& events = {}) {
  context ctx = context::open("cpu", {.max_windows = 100});
  try {
    events::compute(ctx, events, what);
  } catch (const error& thrown) {
    return std::string(thrown.parameter());
  }
  return "nothing was thrown";
}

TEST(descriptors, have_names_of_their_own) {
  std::set<std::string_view> names, commands;
  for (const events::representation& each : detail::all_representations()) {
    const detail::descriptor& kind = detail::descriptor_of(each);
    EXPECT_TRUE(names.insert(kind.name).second && commands.insert(kind.command).second);
    EXPECT_EQ(detail::find_representation(kind.name).index(), each.index());
    EXPECT_EQ(kind.only_type.has_value(), detail::shared_in(each).dtype == nullptr) << kind.name;
  }
  EXPECT_EQ(names.size(), 8);
}

TEST(descriptors, refuse_what_is_out_of_range_by_its_name) {
  constexpr events::sensor_size sensor{20, 20};
  EXPECT_EQ(blamed_for(density{.sensor = sensor, .bins = 62, .cutoff = 127}), "nothing was thrown");
  EXPECT_EQ(blamed_for(density{.sensor = sensor, .bins = 63}), "bins");
  EXPECT_EQ(blamed_for(density{.sensor = sensor, .cutoff = 128}), "cutoff");
  EXPECT_EQ(blamed_for(bina{.sensor = sensor, .bits = 0}), "bits");
  EXPECT_EQ(blamed_for(events::voxel_options{.sensor = sensor}), "bins");
  EXPECT_EQ(blamed_for(events::tore_options{.sensor = sensor, .depth = 33, .bins = 1}), "depth");
  EXPECT_EQ(blamed_for(events::frame_options{.sensor = sensor, .count_bins = -1}), "count_bins");
  EXPECT_EQ(blamed_for(events::hats_options{.sensor = sensor, .max_age_us = -1}), "max_age_us");
}

TEST(errors, carry_the_option_that_would_settle_them) {
  constexpr events::sensor_size sensor{20, 20};
  using frames = events::frame_options;
  EXPECT_EQ(blamed_for(frames{.sensor = sensor, .bins = 101}), "max_windows");
  EXPECT_EQ(blamed_for(frames{.sensor = sensor, .window_us = 5, .overlap = 5}), "overlap");
  EXPECT_EQ(blamed_for(frames{.sensor = sensor, .bins = 1, .convention = events::convention::dsec}),
            "convention");
  EXPECT_EQ(blamed_for(frames{.sensor = sensor, .bins = 1, .dtype = dtype::boolean}), "dtype");
  EXPECT_EQ(blamed_for(frames{.bins = 1}), "sensor");
  const std::array<float, 2> short_map{};
  EXPECT_EQ(
      blamed_for(events::voxel_options{.sensor = sensor, .bins = 1, .rectify_map = short_map}),
      "rectify_map");
  EXPECT_EQ(blamed_for(frames{.sensor = sensor, .bins = 1}, {{50'000, 0}, {0, 0}, {0, 0}, {1, 1}}),
            "max_backstep_us");
}

}  // namespace
}  // namespace densefold::test
