// tests/python/test_augment.py compares the distributions with tonic's, and zooms with evlib's.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "dispatch/operations/random.hpp"
#include "events/request.hpp"
#include "support/backends.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

using namespace events;

using augmented_batches = backend_test;
DENSEFOLD_ON_EVERY_BACKEND(augmented_batches);

constexpr std::size_t num_augmented_kinds = num_representations - 1;
static_assert(
    std::is_same_v<std::variant_alternative_t<num_augmented_kinds, representation>, hats_options>);

tensor with_draw(context& ctx, const view& events, const representation& what, const draw& chosen) {
  return batch(ctx, {&events, 1}, what, nullptr, {.draws = {&chosen, 1}});
}

/// A rounded normal deviate, from the twelve of an event's bits that start at `first_bit`.
std::int64_t deviate_of(std::uint64_t bits, unsigned first_bit, double deviation) {
  const double normal = detail::normal_deviates()[bits >> first_bit & 4095];
  return static_cast<std::int64_t>(std::nearbyint(normal * deviation));
}

/// What the draw's drops and pixel jitter make of the events. A dropped one stays, at x = -1.
stream dropped_and_moved(stream events, sensor_size sensor, const draw& chosen) {
  const auto is_in = [](const region& area, const event& e) {
    return e.x >= area.corner.x && e.x < area.corner.x + area.size.width && e.y >= area.corner.y &&
           e.y < area.corner.y + area.size.height;
  };
  for (std::size_t i = 0; i < events.size(); ++i) {
    event& e = events[i];
    const std::uint64_t bits = detail::random_bits(chosen.key, i);
    const bool is_dropped = !is_in({{}, sensor}, e) || is_in(chosen.dropped_areas[0], e) ||
                            static_cast<double>(bits) * 0x1p-64 < chosen.drop;
    e.x = is_dropped ? -1 : e.x + deviate_of(bits, 0, chosen.pixel_jitter);
    e.y += deviate_of(bits, 12, chosen.pixel_jitter);
  }
  return events;
}

TEST(random_numbers, are_those_of_splitmix64_and_of_the_normal_distribution) {
  // The first outputs of the published generator, for the seed 1234567.
  EXPECT_EQ(detail::random_bits(1234567, 0), 6457827717110365317U);
  EXPECT_EQ(detail::random_bits(1234567, 1), 3203168211198807973U);
  const std::span deviates = detail::normal_deviates();
  for (std::size_t i = 0; i < deviates.size(); ++i) {
    const double share_below = std::erfc(-deviates[i] / std::numbers::sqrt2) / 2;
    ASSERT_NEAR(share_below * 4096, static_cast<double>(i) + 0.5, 0.25) << i;
  }
}

TEST_P(augmented_batches, drop_and_move_events_as_a_copy_of_them_would_be) {
  for (std::uint64_t seed = 0; seed < 4 * num_augmented_kinds; ++seed) {
    SCOPED_TRACE(seed);
    random_source random(seed);
    const auto [sensor, input] = small_sample(random);
    const request asked(random, sensor, input, {seed % num_augmented_kinds, seed % 2 == 1});
    const draw chosen = augment()
                            .drop(0.1, 0.6)
                            .drop_area(0.5)
                            .jitter_pixels(seed % 3 == 0 ? 1.5 : 0.75)
                            .draw_for(transform(sensor), seed, 0);
    std::vector<report> reports;
    const values made = values_of(
        batch(ctx(), std::array<view, 1>{input}, asked.what, &reports, {.draws = {&chosen, 1}}));
    EXPECT_EQ(made,
              values_of(compute(ctx(), dropped_and_moved(input, sensor, chosen), asked.what)));
    // What the draw drops is no fault of the input's.
    compute(ctx(), input, asked.what);
    EXPECT_EQ(reports[0].windows, ctx().last_report().windows);
    EXPECT_EQ(reports[0].events.outside_sensor, ctx().last_report().events.outside_sensor);
    EXPECT_EQ(reports[0].events.outside_windows, ctx().last_report().events.outside_windows);
  }
}

TEST_P(augmented_batches, skew_jitter_and_drop_times_as_a_copy_of_them_would_be) {
  constexpr sensor_size sensor{7, 5};
  const input_rules any_order{.max_backstep_us = no_limit};
  const std::vector<representation> kinds{
      voxel_options{.sensor = sensor, .bins = 4, .rules = any_order},
      frame_options{.sensor = sensor, .window_us = 300, .overlap = 100, .rules = any_order},
      surface_options{.sensor = sensor, .bins = 3, .tau_us = 300, .rules = any_order},
      density_options{.sensor = sensor, .bins = 3, .rules = any_order},
      tore_options{.sensor = sensor, .depth = 2, .bins = 2, .rules = any_order}};
  for (std::uint64_t seed = 0; seed < 2 * kinds.size(); ++seed) {
    SCOPED_TRACE(seed);
    random_source random(seed);
    const stream input = random_stream(random, {sensor, 2500, -777, 3, seed % 2 == 1});
    const draw chosen{.picture = sensor,
                      .key = seed,
                      .dropped_times = {{{0.25, 0.5}}},
                      .time_scale = random.pick({0.37, 1.0, 2.5}),
                      .time_jitter_us = random.pick({20.0, 400.0})};
    const auto [first, last] = std::ranges::minmax(input, {}, &event::t);
    const auto span = static_cast<double>(last.t - first.t + 1);

    // The edges are those of the skewed events, which stay in the copy but off the sensor.
    stream copy = input;
    for (event& e : copy) {
      e = {first.t +
               static_cast<std::int64_t>(static_cast<double>(e.t - first.t) * chosen.time_scale),
           -1};
    }
    const representation& what = kinds[seed / 2];
    compute(ctx(), copy, what);
    const std::vector<interval> windows = ctx().last_report().windows;
    const std::int64_t end_us = std::ranges::max(copy, {}, &event::t).t;
    for (std::size_t i = 0; i < input.size(); ++i) {
      const auto offset = static_cast<double>(input[i].t - first.t);
      if (offset >= std::floor(span / 4) && offset < std::floor(span / 2)) continue;
      event moved = input[i];
      moved.t = copy[i].t + deviate_of(detail::random_bits(seed, i), 24, chosen.time_jitter_us);
      moved.t = std::clamp(moved.t, first.t, end_us);
      copy.push_back(moved);
    }
    ASSERT_GT(windows.back().end, end_us);
    EXPECT_TRUE(are_close(values_of(with_draw(ctx(), input, what, chosen)),
                          values_of(compute(ctx(), copy, what)), 1e-6));
  }
}

TEST_P(augmented_batches, lose_no_event_to_jitter_and_gain_all_of_the_noise) {
  constexpr sensor_size sensor{6, 4};
  random_source random(1);
  const stream input = random_stream(random, {sensor, 3000, 1'700'000'000'000'000});
  const batch_options changed{.augment = augment().jitter_time(5000).skew_time(0.5, 2).noise(2100)};
  const auto total_of = [&](const frame_options& what) {
    return totals_of(batch(ctx(), std::array<view, 1>{input}, what, nullptr, changed))[0];
  };
  EXPECT_EQ(total_of({.sensor = sensor, .bins = 7}), 5100);
  EXPECT_EQ(total_of({.sensor = sensor, .window_us = 333}), 5100);
  EXPECT_EQ(total_of({.sensor = sensor, .count_bins = 7}), 5100);
  EXPECT_EQ(total_of({.sensor = sensor, .bins = 2, .windows = {.count = 1000}}), 3000 + 3 * 2100);
}

TEST_P(augmented_batches, have_the_bits_of_the_reference_with_every_step) {
  context reference = context::open("reference");
  const augment steps = augment()
                            .drop(0, 0.3)
                            .drop_time(0.2)
                            .event_drop()
                            .jitter_time(7)
                            .jitter_pixels(0.5)
                            .noise(0, 40)
                            .flip_left_right()
                            .flip_polarity()
                            .shift({1, 2})
                            .rotate({0, 30}, 0.5)
                            .zoom();
  for (std::uint64_t seed = 0; seed < 3 * num_augmented_kinds; ++seed) {
    SCOPED_TRACE(seed);
    random_source random(seed);
    const auto [sensor, input] = small_sample(random);
    const std::size_t kind = seed % num_augmented_kinds;
    const request asked(random, sensor, input, {kind, random.one_in(2), random.one_in(2)});
    const std::array<view, 3> samples{input, subrange(input, 0, 0), input};
    const batch_options changed{.time_first = random.one_in(2), .augment = steps, .seed = seed};
    const bool is_exact = !std::holds_alternative<surface_options>(asked.what) &&
                          !std::holds_alternative<tore_options>(asked.what);
    EXPECT_TRUE(are_close(values_of(batch(ctx(), samples, asked.what, nullptr, changed)),
                          values_of(batch(reference, samples, asked.what, nullptr, changed)),
                          is_exact ? 0 : 1e-5));
  }
}

TEST_P(augmented_batches, move_a_tensor_as_they_move_its_dense_labels) {
  constexpr sensor_size sensor{53, 14};
  random_source random(3);
  const stream input = random_stream(random, {sensor, 4000});
  const augment steps = augment()
                            .flip_left_right()
                            .flip_up_down()
                            .shift({3, 3})
                            .crop({41, 11})
                            .rotate({5, 40}, 0.3)
                            .zoom(0.9, {1, 4}, {1, 4}, 0.5);
  const std::vector<view> samples(8, input);
  for (const dtype type : {dtype::uint8, dtype::float16, dtype::int32, dtype::float64}) {
    const frame_options what{
        .bins = 1, .transform = transform(sensor).downsample({50, 14}), .dtype = type};
    const values plain = values_of(compute(ctx(), input, what));
    const std::uint64_t seed = size_of(type);
    values expected;
    for (std::size_t i = 0; i < samples.size(); ++i) {
      std::vector<std::int32_t> sources(std::size_t{41} * 11);
      steps.draw_for(what.transform, seed, i).find_sources(sources);
      for (const std::size_t plane : {0, 50 * 14}) {
        for (const std::int32_t at : sources) expected.push_back(at < 0 ? 0 : plain[plane + at]);
      }
    }
    EXPECT_EQ(values_of(batch(ctx(), samples, what, nullptr, {.augment = steps, .seed = seed})),
              expected);
  }
}

TEST_P(augmented_batches, refuse_what_they_cannot_do_by_name) {
  constexpr sensor_size sensor{8, 8};
  const stream input = at_times({0, 10, 20});
  const auto refuses = [&](const char* words, const representation& what, const draw& chosen) {
    return fails_with<argument_error>({words}, [&] { with_draw(ctx(), input, what, chosen); });
  };
  const frame_options plain{.sensor = sensor, .bins = 2};
  const std::array<interval, 1> listed{{{0, 30}}};
  EXPECT_TRUE(refuses("drop is 1.5", plain, {.picture = sensor, .drop = 1.5}));
  EXPECT_TRUE(refuses("picture of 4x4", plain, {.picture = {4, 4}}));
  EXPECT_TRUE(refuses("zoom of 4x4 at (5, 0)", plain,
                      {.picture = sensor, .zoom_in = 2, .zoom_corner = {5, 0}}));
  EXPECT_TRUE(refuses("skew_time", frame_options{.sensor = sensor, .windows = {.list = listed}},
                      {.picture = sensor, .time_scale = 2}));
  EXPECT_TRUE(refuses("HATS", hats_options{.sensor = sensor, .cell_size = 4, .patch_size = 3},
                      {.picture = sensor, .drop = 0.5}));
}

}  // namespace
}  // namespace densefold::test
