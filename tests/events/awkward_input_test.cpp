#include "events/oracle.hpp"
#include "support/backends.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

using namespace events;

class awkward_events : public backend_test {
 protected:
  /// The number of events in each window of 10 µs.
  values counts(const stream& input, input_rules rules = {}) {
    return totals_of(frames(ctx(), input, {.sensor = {2, 2}, .window_us = 10, .rules = rules}));
  }

  const event_tally& tally() { return ctx().last_report().events; }
};
DENSEFOLD_ON_EVERY_BACKEND(awkward_events);

TEST_P(awkward_events, no_events_give_zeros_of_the_usual_shape) {
  const stream none;
  for (const convention rule : {convention::densefold, convention::tonic}) {
    EXPECT_EQ(values_of(voxel_grid(ctx(), none, {.sensor = {3, 2}, .bins = 4, .convention = rule})),
              values(24));
    tensor binned = frames(ctx(), none, {.sensor = {3, 2}, .bins = 2, .convention = rule});
    EXPECT_EQ(binned.shape(), (extents{2, 2, 2, 3}));
    EXPECT_EQ(values_of(binned), values(24));
    EXPECT_EQ(values_of(frames(ctx(), none, {.sensor = {3, 2}, .count = 5, .convention = rule})),
              values(12));
    EXPECT_EQ(
        values_of(time_surface(
            ctx(), none, {.sensor = {3, 2}, .window_us = 9, .tau_us = 1, .convention = rule})),
        values(12));
    const frame_options spanned{
        .sensor = {1, 1}, .window_us = 10, .start_us = 0, .end_us = 30, .convention = rule};
    EXPECT_EQ(totals_of(frames(ctx(), none, spanned)), values(3));
  }
}

TEST_P(awkward_events, rvt_holds_any_step_back_unless_a_limit_is_given) {
  const stream input{{100'000, 0, 0, 1}, {0, 0, 0, 1}};
  histogram_options options{.sensor = {1, 1}, .convention = convention::rvt};
  stacked_histogram(ctx(), input, options);
  EXPECT_EQ(ctx().last_report().events.time_held, 1U);
  options.rules.max_backstep_us = 10'000;
  EXPECT_TRUE(fails_with<data_error>({"10000"}, [&] { stacked_histogram(ctx(), input, options); }));
}

TEST_P(awkward_events, a_span_of_zero_goes_to_the_first_bin) {
  for (const convention rule : {convention::densefold, convention::tonic}) {
    for (const stream& input : {at_times({7}), at_times({7, 7, 7})}) {
      const values expected{static_cast<double>(input.size()), 0, 0};
      EXPECT_EQ(
          totals_of(voxel_grid(ctx(), input, {.sensor = {1, 1}, .bins = 3, .convention = rule})),
          expected);
      EXPECT_EQ(totals_of(frames(ctx(), input, {.sensor = {1, 1}, .bins = 3, .convention = rule})),
                expected);
      const surface_options surface{.sensor = {1, 1}, .bins = 2, .tau_us = 1, .convention = rule};
      EXPECT_EQ(totals_of(time_surface(ctx(), input, surface)), (values{1, 1}));
    }
  }
}

TEST_P(awkward_events, positive_polarities_are_on_and_odd_ones_are_reported) {
  const stream input{{0, 0, 0, -1}, {0, 0, 0, 0}, {0, 0, 0, 1}, {0, 0, 0, 3}, {0, 0, 0, -256}};
  EXPECT_EQ(values_of(frames(ctx(), input, {.sensor = {1, 1}, .bins = 1})), (values{3, 2}));
  EXPECT_EQ(tally(), (event_tally{.odd_polarity = 2}));
}

TEST_P(awkward_events, events_outside_the_sensor_are_dropped_after_slicing) {
  const stream input{{0, 2, 0}, {5, 0, 0}, {12, 65536, 0}, {13, -1, 1}, {14, 1, 1}, {25, 0, 2}};
  EXPECT_EQ(counts(input), (values{1, 1, 0}));
  EXPECT_EQ(tally(), (event_tally{.outside_sensor = 4}));
  EXPECT_EQ(totals_of(frames(ctx(), input, {.sensor = {2, 2}, .count = 3})), (values{1, 1}));
}

TEST_P(awkward_events, an_event_outside_the_sensor_is_an_error_on_request) {
  stream input(1000);
  input[700].x = 1308;
  input[900].y = 2;
  EXPECT_TRUE(fails_with<data_error>({"frames", "event 700", "(1308, 0)", "2x2"}, [&] {
    counts(input, {.outside_sensor = on_outside_sensor::error});
  }));
  EXPECT_EQ(counts(input), values{998}) << "the context is still usable";
}

TEST_P(awkward_events, a_small_step_back_lands_by_its_own_time) {
  EXPECT_EQ(counts(at_times({0, 11, 8, 9, 11, 22, 19})), (values{3, 3, 1}));
  EXPECT_EQ(tally(), (event_tally{.time_reordered = 3}));
  EXPECT_EQ(counts(at_times({15, 0, 21})), (values{1, 1, 1})) << "the earliest starts the span";
}

TEST_P(awkward_events, one_time_far_ahead_drags_no_other_along) {
  stream input;
  for (std::int64_t t = 0; t < 10'000; ++t) input.push_back({t});
  input[500].t = 9'500;
  values expected(10, 1000);
  --expected.front();
  ++expected.back();
  EXPECT_EQ(totals_of(frames(ctx(), input, {.sensor = {1, 1}, .window_us = 1000})), expected);
}

TEST_P(awkward_events, times_that_leap_about_by_hours_are_taken_in_order) {
  random_source random(1);
  stream input = random_stream(random, {{4, 4}, 5000});
  for (event& each : input) each.t = random.between(0, 1LL << 36);
  const voxel_options options{
      .sensor = {4, 4}, .bins = 5, .rules = {.max_backstep_us = no_limit, .max_gap_us = no_limit}};
  EXPECT_TRUE(are_close(values_of(voxel_grid(ctx(), input, options)),
                        oracle::compute(oracle::in_order(input), options)));
}

TEST_P(awkward_events, windows_by_count_take_the_events_in_order_of_time_and_ties_as_they_came) {
  const stream input{{5, 0, 0}, {3, 1, 0}, {5, 2, 0}, {3, 3, 0}};
  EXPECT_EQ(
      values_of(frames(ctx(), input, {.sensor = {4, 1}, .count = 1, .merge_polarities = true})),
      (values{0, 1, 0, 0, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 1, 0}));
}

TEST_P(awkward_events, the_span_ends_at_the_latest_time_however_far_from_the_end_it_is) {
  stream input(3000, event{50});
  input[0].t = 0;
  input[1].t = 100;
  EXPECT_EQ(totals_of(frames(ctx(), input, {.sensor = {1, 1}, .bins = 2})), (values{1, 2999}));
  EXPECT_EQ(ctx().last_report().windows.back().end, 101);
}

TEST_P(awkward_events, a_jump_back_is_an_error_that_names_the_ways_out) {
  EXPECT_EQ(counts(at_times({10'000, 0})).size(), 1001);
  EXPECT_TRUE(fails_with<data_error>({"event 2", "10001 us", "Sort", "drop", "restart"},
                                     [&] { counts(at_times({10'001, 5'000, 0, -90'000})); }));
  EXPECT_TRUE(fails_with<data_error>({"event 1"},
                                     [&] { counts(at_times({1, 0}), {.max_backstep_us = 0}); }));
  const frame_options unlimited{
      .sensor = {1, 1}, .bins = 2, .rules = {.max_backstep_us = no_limit}};
  EXPECT_EQ(totals_of(frames(ctx(), at_times({1LL << 50, 0}), unlimited)), (values{1, 1}));
}

TEST_P(awkward_events, jumps_back_are_dropped_on_request) {
  EXPECT_EQ(counts(at_times({100, 115, 3, 112, 4}),
                   {.time_jump = on_time_jump::drop, .max_backstep_us = 5}),
            (values{1, 2}));
  EXPECT_EQ(tally(), (event_tally{.time_dropped = 2, .time_reordered = 1}));
}

TEST_P(awkward_events, the_clock_goes_on_after_a_reset_on_request) {
  EXPECT_EQ(counts(at_times({100, 115, 3, 9, 8, 20, 0, 10}),
                   {.time_jump = on_time_jump::restart, .max_backstep_us = 5}),
            (values{1, 2, 2, 2, 1}));
  EXPECT_EQ(tally(), (event_tally{.clock_restarts = 2, .time_reordered = 1}));
}

TEST_P(awkward_events, a_time_far_in_the_future_is_named_and_makes_no_windows) {
  for (const std::int64_t wrong : {3'600'000'021LL, 1LL << 45, 1LL << 61}) {
    for (const stream& input : {at_times({10, 20, wrong}), at_times({10, 20, wrong, 30})}) {
      EXPECT_TRUE(fails_with<data_error>({"event 2", "max_gap_us"}, [&] { counts(input); }));
      EXPECT_TRUE(fails_with<data_error>({"event 2", "max_gap_us"}, [&] {
        voxel_grid(ctx(), input, {.sensor = {1, 1}, .bins = 2});
      }));
    }
  }
  EXPECT_TRUE(fails_with<data_error>({"event 2", "max_gap_us is 9"},
                                     [&] { counts(at_times({0, 9, 19}), {.max_gap_us = 9}); }));
}

TEST_P(awkward_events, times_that_would_overflow_are_refused) {
  const input_rules lenient{.max_backstep_us = no_limit, .max_gap_us = no_limit};
  for (const std::int64_t wrong : {INT64_MIN, INT64_MAX}) {
    EXPECT_TRUE(fails_with<data_error>({"event 0", "2^61"},
                                       [&] { counts(at_times({wrong, 0}), lenient); }));
    EXPECT_TRUE(fails_with<data_error>({"event 1", "2^61"},
                                       [&] { counts(at_times({0, wrong, 1}), lenient); }));
  }
  const stream widest = at_times({-(1LL << 61), 0, 1LL << 61});
  EXPECT_EQ(totals_of(frames(ctx(), widest, {.sensor = {1, 1}, .bins = 4, .rules = lenient})),
            (values{1, 0, 1, 1}));
}

TEST_P(awkward_events, windows_on_another_clock_are_refused) {
  const stream input{{5000, 0, 0, 1}, {9000, 0, 0, 1}};
  const std::vector<interval> early{{0, 100}}, late{{20'000, 30'000}}, quiet{{6000, 7000}};
  const std::vector<std::int64_t> ends{100};
  for (const frame_options& options :
       {frame_options{.sensor = {1, 1}, .bins = 2, .start_us = 0, .end_us = 100},
        frame_options{.sensor = {1, 1}, .window_us = 10, .start_us = 20'000, .end_us = 20'050},
        frame_options{.sensor = {1, 1}, .windows = {.list = early}},
        frame_options{.sensor = {1, 1}, .windows = {.list = late}},
        frame_options{.sensor = {1, 1}, .windows = {.count = 5, .ends_us = ends}}}) {
    EXPECT_TRUE(fails_with<data_error>({"The windows run", "events from 5000 to 9000"},
                                       [&] { frames(ctx(), input, options); }));
    EXPECT_TRUE(fails_with<data_error>({"events from 5000"}, [&] {
      events::stream live = stream_frames(ctx(), options);
      const auto take = [](const window&) { ADD_FAILURE() << "it gave a window of zeros"; };
      live.push(input, take);
      live.flush(take);
    }));
    EXPECT_NO_THROW(frames(ctx(), stream(), options));
  }
  EXPECT_EQ(totals_of(frames(ctx(), input, {.sensor = {1, 1}, .windows = {.list = quiet}})),
            values{0});
}

TEST_P(awkward_events, counts_beyond_the_default_type_are_refused) {
  const stream hot(32'770);
  for (frame_options options :
       {frame_options{.sensor = {1, 1}, .window_us = 10, .keep_partial = true},
        frame_options{.sensor = {1, 1}, .windows = {.count = 32'770}}}) {
    const auto streamed = [&] {
      events::stream live = stream_frames(ctx(), options);
      live.push(hot, [](const window&) {});
      live.flush([](const window&) {});
      return live.report().events.saturated;
    };
    EXPECT_TRUE(fails_with<data_error>({"int16", "dtype"}, [&] { frames(ctx(), hot, options); }));
    EXPECT_TRUE(fails_with<data_error>({"int16", "dtype"}, streamed));
    options.dtype = dtype::int16;
    frames(ctx(), hot, options);
    EXPECT_EQ(tally().saturated, 3U);
    EXPECT_EQ(streamed(), 3U);
  }
  EXPECT_EQ(totals_of(frames(ctx(), stream(32'767), {.sensor = {1, 1}, .bins = 1})),
            values{32'767});
}

TEST_P(awkward_events, a_transform_moves_the_rectified_picture) {
  const sensor_size sensor{4, 1};
  const std::vector<float> map{1.25, 0, 2.25, 0, 3.25, 0, 4.25, 0};
  const stream input{{0, 0, 0, 1}, {0, 1, 0, 1}};
  const auto grid = [&](const transform& steps) {
    return values_of(voxel_grid(ctx(), input, {.bins = 1, .rectify_map = map, .transform = steps}));
  };
  EXPECT_EQ(grid(transform(sensor)), (values{0, 0.75, 1, 0.25}));
  EXPECT_EQ(grid(transform(sensor).flip_left_right()), (values{0.25, 1, 0.75, 0}));
  EXPECT_EQ(grid(transform(sensor).crop({2, 0}, {2, 1})), (values{1, 0.25}));
  EXPECT_EQ(grid(transform(sensor).downsample({2, 1})), (values{0.75, 1.25}));
  const std::vector<pixel> hot{{0, 0}};
  EXPECT_EQ(grid(transform(sensor).drop(hot).crop({2, 0}, {2, 1})), (values{0.75, 0.25}));
  EXPECT_TRUE(fails_with<argument_error>(
      {"before any crop"}, [&] { grid(transform(sensor).crop({2, 0}, {2, 1}).drop(hot)); }));
}

TEST_P(awkward_events, counts_saturate_in_a_named_type) {
  const stream hot(66'000);
  const auto count_as = [&](dtype type) {
    return values_of(frames(ctx(), hot, {.sensor = {1, 1}, .bins = 1, .dtype = type}))[1];
  };
  EXPECT_EQ(count_as(dtype::int8), 127);
  EXPECT_EQ(count_as(dtype::uint8), 255);
  EXPECT_EQ(count_as(dtype::int16), 32767);
  EXPECT_EQ(count_as(dtype::uint16), 65535);
  EXPECT_EQ(count_as(dtype::int32), 66'000);
  EXPECT_EQ(count_as(dtype::float32), 66'000);
}

}  // namespace
}  // namespace densefold::test
