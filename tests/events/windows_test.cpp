#include <algorithm>

#include "events/oracle.hpp"
#include "events/request.hpp"
#include "support/backends.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

using namespace events;
using intervals = std::vector<interval>;
using instants = std::vector<std::int64_t>;

class event_windows : public backend_test {
 protected:
  /// The number of events in each window, on a sensor of one pixel.
  values counts(const stream& input, const windowing& windows,
                convention whose = convention::densefold) {
    return totals_of(stacked_histogram(
        ctx(), input, {.sensor = {1, 1}, .bins = 1, .windows = windows, .convention = whose}));
  }
};
DENSEFOLD_ON_EVERY_BACKEND(event_windows);

TEST_P(event_windows, may_overlap_be_empty_and_come_in_any_order) {
  const intervals list{{20, 31}, {0, 21}, {10, 10}, {-9, 0}, {20, 31}, {500, 600}};
  EXPECT_EQ(counts(at_times({0, 10, 20, 30, 40}), {.list = list}), (values{2, 3, 0, 0, 2, 0}));
  EXPECT_EQ(ctx().last_report().windows, list);
  EXPECT_EQ(ctx().last_report().events.outside_windows, 1);
  EXPECT_EQ(counts({}, {.list = list}), values(6));
}

TEST_P(event_windows, include_their_end_only_for_rvt) {
  const stream input = at_times({0, 10, 20, 20, 30});
  const instants ends{10, 20};
  EXPECT_EQ(counts(input, {.duration_us = 10, .ends_us = ends}), (values{1, 1}));
  EXPECT_EQ(counts(input, {.duration_us = 10, .ends_us = ends}, convention::rvt), (values{2, 3}));
  EXPECT_EQ(counts(input, {.count = 3, .ends_us = ends}), (values{1, 2}));
  EXPECT_EQ(counts(input, {.count = 3, .ends_us = ends}, convention::rvt), (values{2, 3}));
}

TEST_P(event_windows, follow_one_another_and_keep_a_partial_one) {
  const stream input = at_times({5, 14, 15, 26, 35});
  EXPECT_EQ(counts(input, {.duration_us = 10}), (values{2, 1, 1, 1}));
  EXPECT_EQ(counts(input, {.duration_us = 20, .step = 10}), (values{3, 2, 2}));
  EXPECT_EQ(counts(input, {.count = 2}), (values{2, 2, 1}));
  EXPECT_EQ(counts(input, {.count = 1, .step = 3}), (values{1, 1}));
}

// RVT's preprocessing does not reproduce the ends in the Gen1 files that it distributes.
TEST_P(event_windows, end_where_an_existing_data_set_has_them) {
  const instants ends{100'000, 225'000, 350'000};
  EXPECT_EQ(counts(at_times({50'000, 150'000, 175'000, 225'000, 350'001}),
                   {.duration_us = 50'000, .ends_us = ends}, convention::rvt),
            (values{1, 2, 0}));
}

TEST_P(event_windows, are_divided_themselves_by_default_and_by_their_events_for_rvt) {
  const stream input = at_times({10'000, 10'010});
  const intervals list{{0, 50'000}};
  histogram_options options{.sensor = {1, 1}, .bins = 10, .windows = {.list = list}};
  values expected(20);
  expected[12] = 2;
  EXPECT_EQ(values_of(stacked_histogram(ctx(), input, options)), expected);
  options.convention = convention::rvt;
  expected[12] = 0;
  expected[10] = expected[19] = 1;
  EXPECT_EQ(values_of(stacked_histogram(ctx(), input, options)), expected);

  options.windows = {};
  stacked_histogram(ctx(), input, options);
  EXPECT_EQ(ctx().last_report().windows.front().begin, 10'000);
  EXPECT_EQ(ctx().last_report().windows.back().end, 10'011);
}

TEST_P(event_windows, add_a_first_axis_unless_each_is_one_item) {
  const intervals list{{0, 5}, {3, 9}, {1, 2}};
  const auto shape = [&](auto options) {
    options.sensor = {5, 4};
    options.windows.list = list;
    return to_string(shape_of(ctx(), at_times({1}), options));
  };
  EXPECT_EQ(shape(voxel_options{.bins = 7}), "(3, 7, 4, 5)");
  EXPECT_EQ(shape(frame_options{}), "(3, 2, 4, 5)");
  EXPECT_EQ(shape(frame_options{.bins = 7}), "(3, 7, 2, 4, 5)");
  EXPECT_EQ(shape(surface_options{.tau_us = 1}), "(3, 2, 4, 5)");
  EXPECT_EQ(shape(tore_options{.depth = 3}), "(3, 6, 4, 5)");
  EXPECT_EQ(shape(histogram_options{.bins = 7}), "(3, 14, 4, 5)");
  EXPECT_EQ(shape(density_options{.bins = 7}), "(3, 7, 4, 5)");
  EXPECT_EQ(shape(bina_rep_options{.frames = 7}), "(3, 7, 2, 4, 5)");
  EXPECT_EQ(shape(hats_options{.cell_size = 3, .patch_size = 1}), "(3, 4, 2, 1, 1)");
}

TEST_P(event_windows, match_the_definitions_for_every_tensor) {
  for (std::uint64_t seed = 0; seed < 10 * num_representations; ++seed) {
    SCOPED_TRACE(seed);
    random_source random(seed);
    const auto [sensor, input] = small_sample(random);
    const request asked(random, sensor, input,
                        {seed % num_representations, true, random.one_in(3)});
    EXPECT_TRUE(asked.is_met_by(values_of(compute(ctx(), input, asked.what))));

    const stream repaired = oracle::repaired(input, asked.what);
    const std::vector<bool> is_used = oracle::in_any_window(repaired, asked.what);
    const event_tally& tally = ctx().last_report().events;
    const bool holds =
        std::visit([](const auto& each) { return each.convention == convention::rvt; }, asked.what);
    EXPECT_EQ(holds ? tally.time_held : tally.time_reordered, oracle::count_backsteps(input));
    EXPECT_EQ(holds ? tally.time_reordered : tally.time_held, 0);
    EXPECT_EQ(ctx().last_report().events.outside_windows,
              std::count(is_used.begin(), is_used.end(), false));
  }
}

TEST_P(event_windows, are_cut_after_jumps_in_time_are_dealt_with) {
  const intervals list{{130, 150}, {100, 135}};
  const stream input = at_times({100, 115, 3, 9, 130, 20, 140});
  frame_options options{
      .sensor = {1, 1}, .windows = {.list = list}, .rules = {.max_backstep_us = 5}};
  EXPECT_TRUE(fails_with<data_error>({"event 2"}, [&] { frames(ctx(), input, options); }));
  options.rules.time_jump = on_time_jump::drop;
  EXPECT_EQ(totals_of(frames(ctx(), input, options)), (values{2, 3}));
  EXPECT_EQ(ctx().last_report().events.time_dropped, 3);
  options.rules.time_jump = on_time_jump::restart;
  EXPECT_EQ(totals_of(frames(ctx(), at_times({100, 115, 3, 9, 20, 0, 10}), options)),
            (values{3, 6}));
  EXPECT_EQ(ctx().last_report().events.clock_restarts, 2);
  EXPECT_EQ(counts(at_times({900'000, 0, 900'020}), {.duration_us = 15}, convention::rvt),
            (values{2, 1}));
}

TEST_P(event_windows, are_buffered_by_a_stream_only_up_to_a_stated_limit) {
  const context capped = context::open(GetParam().name, {.max_buffered_events = 100});
  const auto push_in_tens = [&](std::int64_t duration_us) {
    events::stream live = stream_stacked_histogram(
        capped, {.sensor = {1, 1}, .bins = 2, .windows = {.duration_us = duration_us}});
    for (std::int64_t t = 0; t < 400; t += 10) live.push(stream(10, {t}), [](const window&) {});
    return live.report().num_windows;
  };
  EXPECT_EQ(push_in_tens(30), 13);
  EXPECT_TRUE(fails_with<limit_error>({"max_buffered_events"}, [&] { push_in_tens(300); }));
}

}  // namespace
}  // namespace densefold::test
