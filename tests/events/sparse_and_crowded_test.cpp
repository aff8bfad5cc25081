// A backend may work in other ways when events are few, crowded or far apart, and may keep its
// cells from one call to the next. None of that may show.

#include <vector>

#include "events/oracle.hpp"
#include "support/backends.hpp"

namespace densefold::test {
namespace {

using namespace events;

using sparse_and_crowded = backend_test;
DENSEFOLD_ON_EVERY_BACKEND(sparse_and_crowded);

constexpr input_rules any_gap{.max_gap_us = no_limit};

/// Moves most of the events to one pixel, and to the one beside it.
void heat(random_source& random, stream& input) {
  for (event& e : input) {
    if (!random.one_in(4)) e = {e.t, random.pick({2, 3, 3}), 2, 1};
  }
}

TEST_P(sparse_and_crowded, a_voxel_grid_shows_nothing_of_the_calls_before_it) {
  constexpr sensor_size sensor{203, 85};
  random_source random(1);
  for (const std::size_t size : {9, 3000, 40, 2, 300, 40}) {
    SCOPED_TRACE(size);
    stream input = random_stream(random, {sensor, size, 0, random.pick({10, 4'000'000})});
    if (size == 300) heat(random, input);
    input.push_back({input.back().t, 202, 84, 1});
    const voxel_options options{.sensor = sensor,
                                .bins = random.between(1, 4),
                                .dtype = random.pick({dtype::float32, dtype::float64}),
                                .rules = any_gap};
    EXPECT_TRUE(are_close(values_of(voxel_grid(ctx(), input, options)),
                          oracle::compute(input, options), 0, 6e-8));
    input[input.size() / 2].t -= 1'000'000'000;
    EXPECT_THROW(voxel_grid(ctx(), input, options), data_error);
  }
}

TEST_P(sparse_and_crowded, recent_events_are_right_in_one_window_and_over_hours) {
  constexpr sensor_size sensor{19, 11};
  random_source random(2);
  for (const std::int64_t step_us : {30, 100'000, 10'000'000, 100'000'000}) {
    for (const std::int64_t bins : {1, 9}) {
      SCOPED_TRACE(::testing::Message() << bins << " bins, steps of " << step_us);
      stream input = random_stream(random, {sensor, 150, -1000, step_us});
      if (random.one_in(2)) heat(random, input);
      const double tau_us = 20.0 * static_cast<double>(step_us);
      for (const representation& what :
           {representation(
                tore_options{.sensor = sensor, .depth = 3, .bins = bins, .rules = any_gap}),
            representation(surface_options{
                .sensor = sensor, .bins = bins, .tau_us = tau_us, .rules = any_gap})}) {
        EXPECT_TRUE(are_close(values_of(compute(ctx(), input, what)), oracle::compute(input, what),
                              1e-6, 1e-7));
      }
    }
  }
}

TEST_P(sparse_and_crowded, hats_is_right_on_a_hot_pixel_at_any_reach) {
  constexpr sensor_size sensor{13, 7};
  random_source random(3);
  for (const std::int64_t step_us : {3, 20'000'000}) {
    stream input = random_stream(random, {sensor, 500, 0, step_us});
    heat(random, input);
    for (const decay kind : {decay::exponential, decay::linear}) {
      // With the short decay, the running sums must move their origin.
      for (const double tau_steps : {0.5, 60.0}) {
        const hats_options options{.sensor = sensor,
                                   .cell_size = 5,
                                   .patch_size = 3,
                                   .max_age_us = 80 * step_us,
                                   .tau_us = tau_steps * static_cast<double>(step_us),
                                   .decay = kind,
                                   .dtype = dtype::float64,
                                   .rules = any_gap};
        EXPECT_TRUE(are_close(values_of(hats(ctx(), input, options)),
                              oracle::compute(input, options), 1e-7, 1e-7))
            << step_us << ' ' << tau_steps;
      }
    }
  }
}

TEST_P(sparse_and_crowded, hats_is_right_in_crowded_windows_of_events_that_step_back) {
  constexpr sensor_size sensor{13, 7};
  random_source random(6);
  stream input = random_stream(random, {sensor, 700, 0, 2});
  heat(random, input);
  for (event& e : input) e.t -= random.one_in(10) ? random.between(0, 20) : 0;
  for (const std::int32_t cell_size : {3, 1000}) {
    for (const windowing& windows : {windowing{.duration_us = 400, .step = 250}, {.count = 300}}) {
      const hats_options options{.sensor = sensor,
                                 .cell_size = cell_size,
                                 .patch_size = 3,
                                 .max_age_us = 200,
                                 .tau_us = 90,
                                 .decay = random.pick({decay::exponential, decay::linear}),
                                 .windows = windows,
                                 .dtype = dtype::float64};
      EXPECT_TRUE(are_close(values_of(hats(ctx(), input, options)),
                            oracle::compute(oracle::in_order(input), options), 1e-7, 1e-7))
          << cell_size << ' ' << windows.count;
    }
  }
}

TEST_P(sparse_and_crowded, a_noise_filter_shows_nothing_of_the_calls_before_it) {
  random_source random(4);
  // Together the calls span more than 2^32 us, and one of them does alone.
  for (const std::int64_t step_us : {5, 5, 30'000'000, 30'000'000, 5, 30'000'000, 90'000'000, 5}) {
    const sensor_size sensor{random.pick({5, 6}), 4};
    const stream input = random_stream(random, {sensor, 120, 0, step_us});
    filter_options options{.sensor = sensor, .rules = any_gap};
    (random.one_in(2) ? options.denoise_us : options.refractory_us) = 4 * step_us;
    EXPECT_EQ(stream_of(filter(ctx(), input, options).events), oracle::kept_by(input, options))
        << step_us;
  }
}

TEST(many_events, hats_pairs_those_on_both_sides_of_a_chunks_edge) {
  random_source random(5);
  const stream input = random_stream(random, {{40, 30}, 450'000, 0, 3});
  const hats_options options{.sensor = {40, 30}, .max_age_us = 200, .decay = decay::linear};
  context cpu = context::open("cpu");
  context reference = context::open("reference");
  EXPECT_EQ(values_of(hats(cpu, input, options)), values_of(hats(reference, input, options)));
}

TEST(many_events, a_map_spreads_a_hot_pixels_sum_exactly) {
  // Pixel (1, 1) moves to (0.25, 1.5), and all others to (0, 0).
  std::vector<float> map(2 * 9);
  map[8] = 0.25;
  map[9] = 1.5;
  context cpu = context::open("cpu");
  for (const std::size_t eighth : {(1 << 16) - 1, (1 << 16) + 1}) {
    const stream input(8 * eighth, {0, 1, 1, 1});
    const voxel_options options{
        .sensor = {3, 3}, .bins = 1, .rectify_map = map, .dtype = dtype::float64};
    const auto share = static_cast<double>(eighth);
    EXPECT_EQ(values_of(voxel_grid(cpu, input, options)),
              (values{0, 0, 0, 3 * share, share, 0, 3 * share, share, 0}));
  }
}

}  // namespace
}  // namespace densefold::test
