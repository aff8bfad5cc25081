// Worked examples of the definitions, and inputs that users reported as faults of other tools.

#include <array>
#include <cmath>

#include "events/streams.hpp"
#include "support/backends.hpp"

namespace densefold::test {
namespace {

using namespace events;

class event_definitions : public backend_test {
 protected:
  /// The number of events in each frame, on a sensor of one pixel.
  values counts(const stream& input, frame_options options) {
    options.sensor = {1, 1};
    return totals_of(frames(ctx(), input, options));
  }

  const std::vector<interval>& windows() { return ctx().last_report().windows; }
};
DENSEFOLD_ON_EVERY_BACKEND(event_definitions);

TEST_P(event_definitions, a_voxel_grid_shares_each_event_between_two_bins) {
  const stream input{{0, 0, 0, 1}, {10, 1, 0, 1}, {75, 1, 0, 0}, {100, 0, 0, 0}};
  tensor grid = voxel_grid(ctx(), input, {.sensor = {2, 1}, .bins = 3});
  EXPECT_EQ(grid.shape(), (extents{3, 1, 2}));
  EXPECT_EQ(values_of(grid), (values{1, 0.8F, 0, -0.3F, -1, -0.5F}));
}

TEST_P(event_definitions, a_voxel_grid_of_one_bin_is_the_sum_of_the_polarities) {
  const stream input{{0, 0, 0, 1}, {10, 0, 0, 1}, {75, 0, 0, 0}, {100, 0, 0, 1}};
  EXPECT_EQ(values_of(voxel_grid(ctx(), input, {.sensor = {1, 1}, .bins = 1})), values{2});
}

TEST_P(event_definitions, a_voxel_grid_takes_the_callers_span_with_both_ends) {
  const voxel_options options{.sensor = {1, 1}, .bins = 2, .start_us = 10, .end_us = 18};
  EXPECT_EQ(values_of(voxel_grid(ctx(), at_times({9, 10, 12, 18, 19}), options)),
            (values{1.75, 1.25}));
  EXPECT_EQ(ctx().last_report().events.outside_windows, 2);
}

TEST_P(event_definitions, tonics_voxel_grid_fades_out_at_the_end) {
  tensor grid = voxel_grid(ctx(), at_times({0, 25, 75, 100}),
                           {.sensor = {1, 1}, .bins = 2, .convention = convention::tonic});
  EXPECT_EQ(grid.shape(), (extents{2, 1, 1, 1}));
  EXPECT_EQ(grid.dtype(), dtype::float64);
  EXPECT_EQ(values_of(grid), (values{1.5, 1}));
}

TEST_P(event_definitions, frames_put_off_before_on) {
  const stream input{{1000, 0, 0, 0}, {1015, 1, 0, 1}};
  tensor result = frames(ctx(), input, {.sensor = {2, 1}, .window_us = 10});
  EXPECT_EQ(result.shape(), (extents{2, 2, 1, 2}));
  EXPECT_EQ(result.dtype(), dtype::int16);
  EXPECT_EQ(values_of(result), (values{1, 0, 0, 0, 0, 0, 0, 1}));
  EXPECT_EQ(windows(), (std::vector<interval>{{1000, 1010}, {1010, 1020}}));
}

TEST_P(event_definitions, polarities_merge_only_when_asked) {
  const stream input{{0, 0, 0, 0}, {1, 0, 0, 1}};
  frame_options options{.sensor = {1, 1}, .count_bins = 1};
  EXPECT_EQ(values_of(frames(ctx(), input, options)), (values{1, 1}));
  options.merge_polarities = true;
  EXPECT_EQ(values_of(frames(ctx(), input, options)), values{2});
}

TEST_P(event_definitions, bins_keep_the_last_event) {
  EXPECT_EQ(counts(at_times({0, 3, 4, 6, 7, 10}), {.bins = 3}), (values{2, 2, 2}));
  EXPECT_EQ(windows(), (std::vector<interval>{{0, 4}, {4, 7}, {7, 11}}));
  EXPECT_EQ(counts(at_times({0, 1, 2, 3, 4}), {.count_bins = 2}), (values{3, 2}));
}

TEST_P(event_definitions, overlapping_bins_still_cover_the_span) {
  counts(at_times({0, 100}), {.bins = 3, .overlap = 0.5});
  EXPECT_EQ(windows(), (std::vector<interval>{{0, 50}, {25, 75}, {50, 101}}));
  EXPECT_EQ(counts(at_times({0, 0, 0, 0, 0, 0, 0, 0}), {.count_bins = 3, .overlap = 0.5}),
            (values{4, 4, 4}));
}

TEST_P(event_definitions, windows_are_half_open_and_keep_a_partial_one) {
  EXPECT_EQ(counts(at_times({0, 10, 20}), {.window_us = 10}), (values{1, 1, 1}));
  EXPECT_EQ(counts(at_times({0, 15, 24, 35}), {.window_us = 10}), (values{1, 1, 1, 1}));
  EXPECT_EQ(counts(at_times({0, 40}), {.window_us = 10000}), values{2});
  EXPECT_EQ(counts(at_times({0, 1800, 700000}), {.window_us = 10000}).size(), 71);
  EXPECT_EQ(counts(at_times({0, 1, 2, 3, 4}), {.count = 2}), (values{2, 2, 1}));
}

TEST_P(event_definitions, a_partial_window_is_dropped_and_counted_on_request) {
  EXPECT_EQ(counts(at_times({0, 10, 20, 25}), {.window_us = 10, .keep_partial = false}),
            (values{1, 1}));
  EXPECT_EQ(ctx().last_report().events.outside_windows, 2);
  EXPECT_EQ(counts(at_times({0, 1, 2, 3, 4}), {.count = 2, .keep_partial = false}), (values{2, 2}));
}

TEST_P(event_definitions, the_callers_span_fixes_the_windows) {
  const stream input = at_times({100'000, 350'000, 900'000, 1'000'000});
  for (const convention rule : {convention::densefold, convention::tonic}) {
    EXPECT_EQ(
        counts(input,
               {.window_us = 200'000, .start_us = 0, .end_us = 1'000'000, .convention = rule}),
        (values{1, 1, 0, 0, 1}));
    EXPECT_EQ(ctx().last_report().events.outside_windows, 1);
  }
  EXPECT_THROW(counts(input, {.window_us = 10, .start_us = 2'000'000}), data_error);
  EXPECT_THROW(counts(input, {.bins = 2, .end_us = 5}), data_error);
}

TEST_P(event_definitions, fractional_windows_lose_no_event_to_rounding) {
  for (std::int64_t span = 1'000'000; span < 1'000'012; ++span) {
    const frame_options options{.window_us = static_cast<double>(span) / 20};
    double total = 0;
    for (const double count : counts(at_times({0, span / 2, span}), options)) total += count;
    EXPECT_EQ(total, 3) << span;
    EXPECT_EQ(counts(at_times({0, span}),
                     {.window_us = options.window_us, .convention = convention::tonic})
                  .size(),
              20)
        << span;
  }
}

TEST_P(event_definitions, tonics_bins_are_never_all_empty) {
  EXPECT_EQ(counts(at_times({5}), {.bins = 1, .convention = convention::tonic}), values{1});
  EXPECT_EQ(counts(at_times({5, 6}), {.count_bins = 4, .convention = convention::tonic}),
            (values{1, 0, 1, 0}));
}

TEST_P(event_definitions, a_surface_decays_through_quiet_windows) {
  const values expected{std::exp(-1.0), std::exp(-2.0), std::exp(-3.0), std::exp(-1.0)};
  surface_options options{.sensor = {1, 1}, .window_us = 10, .tau_us = 10};
  EXPECT_TRUE(
      are_close(totals_of(time_surface(ctx(), at_times({0, 30}), options)), expected, 2e-7));
  options.convention = convention::tonic;
  EXPECT_TRUE(are_close(totals_of(time_surface(ctx(), at_times({0, 30}), options)),
                        {expected.begin(), expected.end() - 1}, 0, 1e-14));
}

TEST_P(event_definitions, a_surface_in_bins_ends_at_exact_fractions_of_the_span) {
  const surface_options options{.sensor = {1, 1}, .bins = 3, .tau_us = 5, .dtype = dtype::float64};
  EXPECT_TRUE(are_close(totals_of(time_surface(ctx(), at_times({0, 3, 10}), options)),
                        {std::exp(-1.0 / 15), std::exp(-11.0 / 15), 1}, 0, 1e-14));
}

TEST_P(event_definitions, a_surface_at_a_given_time_knows_only_what_came_before) {
  const std::vector<std::int64_t> times{0, 10, 10, 30};
  EXPECT_TRUE(
      are_close(totals_of(time_surface(ctx(), at_times({0, 10}),
                                       {.sensor = {1, 1}, .times_us = times, .tau_us = 10})),
                {0, std::exp(-1.0), std::exp(-1.0), std::exp(-2.0)}, 2e-7));
}

TEST_P(event_definitions, one_event_gives_a_finite_voxel_grid_under_every_convention) {
  for (const convention rule : {convention::densefold, convention::e2vid, convention::dsec}) {
    voxel_options options{.sensor = {1, 1}, .bins = 3, .convention = rule};
    EXPECT_EQ(values_of(voxel_grid(ctx(), at_times({7}), options)), (values{1, 0, 0}));
    options.normalize = true;
    EXPECT_EQ(values_of(voxel_grid(ctx(), at_times({7}), options)), values(3));
    EXPECT_EQ(values_of(voxel_grid(ctx(), stream{}, options)), values(3));
  }
}

TEST_P(event_definitions, a_voxel_grid_does_not_carry_a_stray_x_into_the_next_row) {
  const stream input{{0, 2, 0, 1}, {5, 0, 0, 1}};
  EXPECT_EQ(values_of(voxel_grid(ctx(), input, {.sensor = {2, 2}, .bins = 1})),
            (values{1, 0, 0, 0}));
  EXPECT_EQ(ctx().last_report().events.outside_sensor, 1);
}

TEST_P(event_definitions, normalising_leaves_out_the_cells_that_are_zero) {
  const stream input{{0, 0, 0, 1}, {0, 1, 0, 0}, {0, 2, 0, 1}, {0, 2, 0, 0}};
  voxel_options options{.sensor = {3, 1}, .bins = 1, .normalize = true};
  EXPECT_EQ(values_of(voxel_grid(ctx(), input, options)), (values{1, -1, 0}));
  options.convention = convention::dsec;
  EXPECT_TRUE(are_close(values_of(voxel_grid(ctx(), input, options)),
                        {std::sqrt(0.5), -std::sqrt(0.5), 0}, 1e-7));
}

TEST_P(event_definitions, float_coordinates_share_a_weight_between_pixels) {
  const auto row_for = [&](auto x, convention rule) {
    const std::vector<std::int64_t> one{1};
    return values_of(voxel_grid(ctx(), from_columns(one, std::array{x}, std::array{x * 0}, one),
                                {.sensor = {3, 1}, .bins = 1, .convention = rule}));
  };
  EXPECT_EQ(row_for(1.25F, convention::densefold), (values{0, 0.75, 0.25}));
  EXPECT_EQ(row_for(2.5, convention::densefold), (values{0, 0, 0.5}));
  EXPECT_EQ(row_for(-0.25, convention::densefold), (values{0.75, 0, 0}));
  EXPECT_EQ(row_for(1.75F, convention::e2vid), (values{0, 1, 0}));
  EXPECT_EQ(row_for(-0.25F, convention::dsec), (values{0.75, -0.25, 0}));
  EXPECT_EQ(row_for(-1.25F, convention::dsec), (values{-0.25, 0, 0}));
  for (const float wild : {NAN, INFINITY, -1e30F}) {
    EXPECT_EQ(row_for(wild, convention::dsec), values(3));
  }
}

TEST_P(event_definitions, a_histogram_saturates_unless_it_wraps_as_rvts_does) {
  stream input;
  for (const event& run : {event{255, 0}, {256, 1}, {259, 2}, {266, 3}}) {
    input.insert(input.end(), run.t, {0, run.x, 0, 0});
  }
  histogram_options options{.sensor = {4, 1}, .bins = 1, .cutoff = 10};
  EXPECT_EQ(values_of(stacked_histogram(ctx(), input, options)),
            (values{10, 10, 10, 10, 0, 0, 0, 0}));
  options.convention = convention::rvt;
  EXPECT_EQ(values_of(stacked_histogram(ctx(), input, options)),
            (values{10, 0, 3, 10, 0, 0, 0, 0}));
}

TEST_P(event_definitions, a_mixed_density_stack_sums_ever_more_of_the_oldest_events) {
  const stream input = at_times({0, 24, 25, 49, 50, 100});
  EXPECT_EQ(values_of(mixed_density(ctx(), input, {.sensor = {1, 1}, .bins = 3})),
            (values{2, 4, 6}));
  density_options options{.sensor = {1, 1}, .bins = 1, .cutoff = 32};
  EXPECT_EQ(values_of(mixed_density(ctx(), stream(128), options)), values{32});
  options.convention = convention::rvt;
  EXPECT_EQ(values_of(mixed_density(ctx(), stream(128), options)), values{-32});
  options.bins = 40;
  EXPECT_EQ(values_of(mixed_density(ctx(), input, options)).back(), 6) << "RVT itself fails";
}

TEST_P(event_definitions, tore_has_on_first_and_the_greatest_value_where_nothing_happened) {
  const stream input{{0, 0, 0, 1}, {0, 0, 0, 0}, {699, 0, 0, 1}, {850, 0, 0, 1}, {1000, 0, 0, 0}};
  const std::vector<std::int64_t> times{1000};
  EXPECT_TRUE(
      are_close(values_of(tore(ctx(), input, {.sensor = {1, 1}, .depth = 2, .times_us = times})),
                {0, std::log(2.0), std::log(1001.0 / 151), std::log(5'000'001.0 / 151)}, 1e-6));
}

TEST_P(event_definitions, bina_rep_has_the_oldest_bin_in_the_highest_bit) {
  const stream input{{0, 0, 0, 0}, {1, 0, 0, 0}, {10, 0, 0, 1}};
  EXPECT_EQ(values_of(bina_rep(ctx(), input, {.sensor = {1, 1}, .bits = 2})),
            (values{2 / 3.0F, 1 / 3.0F}));
  EXPECT_EQ(values_of(bina_rep(ctx(), input, {.sensor = {1, 1}, .bits = 64})),
            (values{0.5 + 0x1p-7, 0x1p-64}));

  const std::vector<std::int16_t> counts{3, 0, 0, 0, 1, -1, 9, 9};
  tensor packed(ctx(), {2, 2}, dtype::float32);
  pack_frames_into(ctx(), {counts.data(), {4, 2}, dtype::int16}, 2, packed);
  EXPECT_EQ(values_of(packed), (values{2 / 3.0F, 0, 1, 1 / 3.0F}));
}

TEST_P(event_definitions, hats_averages_each_events_patch_of_its_own_cell) {
  const stream input{{0, 3, 0}, {0, 2, 0}, {60, 1, 0}, {61, 2, 0}};
  hats_options options{.sensor = {4, 1},
                       .cell_size = 3,
                       .patch_size = 3,
                       .max_age_us = 60,
                       .tau_us = 10,
                       .decay = decay::linear};
  const auto middle_row = [&] {
    const values all = values_of(hats(ctx(), input, options));
    return values(all.begin() + 12, all.begin() + 15);
  };
  EXPECT_TRUE(are_close(middle_row(), {29.0 / 90, 1, 0}, 1e-7));
  options.convention = convention::tonic;
  EXPECT_TRUE(are_close(middle_row(), {29.0 / 90, 1, -1.0 / 3}, 1e-7));
}

TEST_P(event_definitions, hats_sums_a_hot_pixels_pairs_exactly) {
  // Event i is at 3i us, and tau is 1 us, so a pair that is k apart weighs 1 - k.
  constexpr std::int64_t n = 600;
  stream input(n);
  for (std::int64_t i = 0; i < n; ++i) input[i].t = 3 * i;
  const hats_options options{.sensor = {1, 1},
                             .cell_size = 1,
                             .patch_size = 1,
                             .max_age_us = no_limit,
                             .tau_us = 1,
                             .decay = decay::linear,
                             .convention = convention::tonic,
                             .dtype = dtype::float64};
  constexpr std::int64_t total = n * (n + 1) / 2 - (n - 1) * n * (n + 1) / 6;
  EXPECT_EQ(values_of(hats(ctx(), input, options)), (values{0, static_cast<double>(total) / n}));
  EXPECT_EQ(values_of(hats(ctx(), stream(n), options)), (values{0, (n + 1) / 2.0}));
}

TEST_P(event_definitions, the_bounding_sensor_holds_every_event) {
  EXPECT_EQ(bounding_sensor(ctx(), stream{{0, 7, -3}, {1, 2, 4}}), (sensor_size{8, 5}));
  EXPECT_EQ(bounding_sensor(ctx(), stream{}), (sensor_size{1, 1}));
}

}  // namespace
}  // namespace densefold::test
