// SpikingJelly's frames, binary frames, and voxel grids with separate polarities.

#include <algorithm>

#include "events/chunks.hpp"
#include "events/oracle.hpp"
#include "events/request.hpp"
#include "support/backends.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

using namespace events;

/// Stacks what a stream hands over.
struct window_stack {
  void operator()(const window& next) {
    ranges.push_back(next.range);
    const values own = values_of(next.values);
    all.insert(all.end(), own.begin(), own.end());
  }

  std::vector<interval> ranges;
  values all;
};

/// The tensor that a stream gives for random chunks. Without a preview, the stream is live.
values streamed_in_chunks(context& ctx, random_source& random, const stream& input,
                          const representation& what, bool previews,
                          const live_options& live = {}) {
  events::stream windows = open_stream(ctx, what, live);
  if (previews) {
    windows.preview(input);
    windows.end_preview();
  }
  window_stack got;
  in_random_chunks<event>(random, input,
                          [&](const auto& chunk) { windows.push(from_records(chunk), got); });
  windows.flush(got);
  return got.all;
}

class spikingjelly_frames : public backend_test {
 protected:
  static frame_options of_one_pixel(frame_options options) {
    options.sensor = {1, 1};
    options.merge_polarities = true;
    options.convention = convention::spikingjelly;
    return options;
  }

  values counts(const stream& input, const frame_options& options) {
    return values_of(frames(ctx(), input, of_one_pixel(options)));
  }
};
DENSEFOLD_ON_EVERY_BACKEND(spikingjelly_frames);

TEST_P(spikingjelly_frames, give_the_remainder_to_the_last_bin) {
  const stream input = at_times({0, 2, 3, 5, 6, 9, 10, 11});
  EXPECT_EQ(counts(input, {.bins = 3}), (values{2, 2, 4}));
  EXPECT_EQ(ctx().last_report().windows, (std::vector<interval>{{0, 3}, {3, 6}, {6, 12}}));
  EXPECT_EQ(counts(input, {.count_bins = 3}), (values{2, 2, 4}));
  EXPECT_EQ(counts(input, {.count_bins = 9}), (values{0, 0, 0, 0, 0, 0, 0, 0, 8}));
  EXPECT_EQ(counts(input, {.bins = 2, .start_us = 1, .end_us = 10}), (values{2, 4}));
  EXPECT_EQ(frames(ctx(), input, of_one_pixel({.bins = 3})).dtype(), dtype::float32);
}

TEST_P(spikingjelly_frames, have_the_end_of_the_last_window_in_it) {
  EXPECT_EQ(counts(at_times({0, 10, 20, 20}), {.window_us = 10}), (values{1, 3}));
  EXPECT_EQ(ctx().last_report().windows, (std::vector<interval>{{0, 10}, {10, 21}}));
  EXPECT_EQ(counts(at_times({0, 10, 20, 21}), {.window_us = 10}), (values{1, 1, 2}));
  EXPECT_EQ(ctx().last_report().windows.back(), (interval{20, 30}));
  EXPECT_EQ(counts(at_times({0, 10, 20, 21}), {.window_us = 10, .end_us = 20}), (values{1, 2}));
  EXPECT_EQ(counts(at_times({0, 10, 15, 16}), {.window_us = 10, .end_us = 15}), (values{1, 2}));
}

TEST_P(spikingjelly_frames, keep_the_events_where_spikingjelly_fails) {
  EXPECT_EQ(counts(at_times({0, 30}), {.bins = 3}), (values{1, 0, 1}));
  EXPECT_EQ(counts(at_times({7, 8}), {.bins = 3}), (values{0, 0, 2}));
  EXPECT_EQ(counts(at_times({7, 7}), {.window_us = 10}), values{2});
  EXPECT_EQ(counts({}, {.bins = 2}), values(2));
  EXPECT_EQ(counts({}, {.count_bins = 2}), values(2));
  EXPECT_EQ(counts({}, {.window_us = 10}), values(1));
}

TEST_P(spikingjelly_frames, refuse_by_name_what_spikingjelly_does_not_have) {
  const std::pair<frame_options, std::string_view> cases[] = {
      {{.count = 5}, "count makes"},
      {{.bins = 2, .overlap = 0.5}, "overlap is 0.5"},
      {{.window_us = 10, .keep_partial = false}, "keep_partial"},
      {{.window_us = 0.5}, "window_us is 0.5"}};
  for (const auto& each : cases) {
    EXPECT_TRUE(fails_with<argument_error>({each.second, "spikingjelly"},
                                           [&] { counts(at_times({0, 5}), each.first); }));
  }
}

TEST_P(spikingjelly_frames, wait_in_a_stream_until_a_window_cannot_be_the_last) {
  events::stream live = stream_frames(ctx(), of_one_pixel({.window_us = 10}));
  window_stack got;
  live.push(at_times({0, 10}), got);
  EXPECT_EQ(got.all, values{});
  live.push(at_times({11, 20}), got);
  EXPECT_EQ(got.all, values{1});
  live.flush(got);
  EXPECT_EQ(got.all, (values{1, 3}));

  live.reset();
  got = {};
  live.push(at_times({0, 10}), got);
  live.advance_to(11, got);
  EXPECT_EQ(got.all, values{1});
  live.flush(got);
  EXPECT_EQ(got.all, (values{1, 1}));
}

TEST_P(spikingjelly_frames, are_as_defined_in_calls_streams_and_batches) {
  for (std::uint64_t seed = 0; seed < 18; ++seed) {
    SCOPED_TRACE(seed);
    random_source random(seed);
    auto [sensor, input] = small_sample(random);
    const std::int64_t first_us = oracle::in_order(input).front().t;
    const std::int64_t span = oracle::in_order(input).back().t - first_us;
    const std::int64_t parts = random.between(1, 7), length = span / parts + 1;
    frame_options options{.sensor = sensor,
                          .binary = random.one_in(4),
                          .convention = convention::spikingjelly,
                          .rules = {.max_gap_us = no_limit}};
    if (seed % 6 == 0) options.bins = parts;
    if (seed % 6 == 1) options.count_bins = parts;
    if (seed % 6 > 1) options.window_us = static_cast<double>(length);
    if (seed % 6 > 3) input.insert(input.end(), 3, {first_us + parts * length, 0, 0, 1});
    const stream sorted = oracle::in_order(input);
    const values expected = oracle::compute(sorted, options);
    EXPECT_EQ(values_of(frames(ctx(), input, options)), expected);
    EXPECT_EQ(ctx().last_report().events.outside_windows, 0);
    EXPECT_EQ(streamed_in_chunks(ctx(), random, input, options, true), expected);

    values padded = oracle::compute({sorted.front()}, options);
    padded.resize(expected.size());
    padded.insert(padded.end(), expected.begin(), expected.end());
    const std::vector<view> samples{subrange(sorted, 0, 1), input};
    EXPECT_EQ(values_of(batch(ctx(), samples, options)), padded);

    if (options.window_us == 0) continue;
    EXPECT_EQ(streamed_in_chunks(ctx(), random, sorted, options, false), expected);
    const auto nonzero = [](values all) {
      std::erase(all, 0);
      return all;
    };
    EXPECT_EQ(
        nonzero(streamed_in_chunks(ctx(), random, sorted, options, false, {.skip_empty = true})),
        nonzero(expected));
  }
}

using binary_frames = backend_test;
DENSEFOLD_ON_EVERY_BACKEND(binary_frames);

TEST_P(binary_frames, are_1_in_every_type_and_never_saturate) {
  stream input(33'000, {0, 1, 0, 1});
  input.push_back({10, 0, 0, -1});
  frame_options options{.sensor = {2, 1}, .bins = 2, .binary = true};
  const values expected{0, 0, 0, 1, 1, 0, 0, 0};
  EXPECT_EQ(values_of(frames(ctx(), input, options)), expected);
  EXPECT_EQ(ctx().last_report().events, event_tally{});
  input.erase(input.begin(), input.end() - 300);
  for (const dtype type : {dtype::int8, dtype::uint8, dtype::uint16, dtype::int32, dtype::uint64,
                           dtype::float16, dtype::float32, dtype::float64}) {
    options.dtype = type;
    EXPECT_EQ(values_of(frames(ctx(), input, options)), expected) << to_string(type);
    EXPECT_EQ(ctx().last_report().events, event_tally{});
  }
}

using separate_polarities = backend_test;
DENSEFOLD_ON_EVERY_BACKEND(separate_polarities);

TEST_P(separate_polarities, put_off_before_on_with_positive_weights) {
  const stream input{{0, 0, 0, -1}, {25, 0, 0, 1}, {25, 0, 0, 0}, {100, 0, 0, 1}};
  voxel_options options{.sensor = {1, 1}, .bins = 2, .separate_polarities = true};
  EXPECT_EQ(voxel_grid_shape(ctx(), input, options), (extents{2, 2, 1, 1}));
  EXPECT_EQ(values_of(voxel_grid(ctx(), input, options)), (values{1.75, 0.75, 0.25, 1.25}));
  options.convention = convention::tonic;
  EXPECT_EQ(voxel_grid_shape(ctx(), input, options), (extents{2, 2, 1, 1}));
  EXPECT_EQ(values_of(voxel_grid(ctx(), input, options)), (values{1.5, 0.5, 0.5, 0.5}));
}

TEST_P(separate_polarities, are_exact_on_hot_pixels) {
  for (const std::int64_t step : {2L, 30L, 4'000'000'000L}) {
    random_source random(step);
    stream input = random_stream(random, {{23, 17}, 12'000, 0, step});
    for (event& e : input) e = random.one_in(2) ? event{e.t, 22, 16, e.p} : e;
    const voxel_options options{.sensor = {23, 17},
                                .bins = 3,
                                .separate_polarities = true,
                                .dtype = dtype::float64,
                                .rules = {.max_gap_us = no_limit}};
    EXPECT_TRUE(
        are_close(values_of(voxel_grid(ctx(), input, options)), oracle::compute(input, options)));
  }
}

// Each plane must have the bits of an ordinary grid of that polarity's events, all taken as ON.
TEST_P(separate_polarities, follow_maps_and_fractions_as_ordinary_grids_do) {
  constexpr sensor_size sensor{13, 7};
  context reference = context::open("reference");
  random_source random(3);
  const stream input = random_stream(random, {sensor, 900, 1000, 700});
  std::vector<float> map(2 * 13 * 7);
  for (float& at : map) at = static_cast<float>(random.between(-2000, 13'000)) / 1000;
  const std::vector<interval> list{{1000, 200'000}, {90'000, 400'000}};

  for (int variant = 0; variant < 8; ++variant) {
    SCOPED_TRACE(variant);
    const bool has_map = variant % 2 == 0, is_flipped = variant / 2 % 2 == 1;
    voxel_options options{.sensor = sensor, .bins = 3, .dtype = dtype::float64};
    if (has_map) options.rectify_map = map;
    if (has_map && is_flipped) options.transform = transform(sensor).crop({2, 1}, {8, 5});
    if (variant < 4) {
      options.start_us = 1000;
      options.end_us = 300'000;
    } else {
      options.windows.list = list;
    }
    const auto grid_of = [&](context& on, const stream& some) {
      std::vector<float> x, y;
      for (const event& e : some) {
        x.push_back(map[2 * (e.y * 13 + e.x)]);
        y.push_back(map[2 * (e.y * 13 + e.x) + 1]);
      }
      view columns = some;
      if (!has_map) columns.x = {x.data(), dtype::float32};
      if (!has_map) columns.y = {y.data(), dtype::float32};
      return values_of(voxel_grid(on, columns, options));
    };
    std::array<stream, 2> by_polarity;
    for (const event& e : input) by_polarity.at((e.p > 0) != is_flipped).push_back({e.t, e.x, e.y});
    const std::array planes{grid_of(reference, by_polarity[0]), grid_of(reference, by_polarity[1])};
    const std::size_t pixels = has_map && is_flipped ? 8 * 5 : 13 * 7;
    values expected;
    for (std::size_t first = 0; first < planes[0].size(); first += pixels) {
      for (const values& own : planes) {
        expected.insert(expected.end(), &own[first], &own[first] + pixels);
      }
    }

    options.separate_polarities = true;
    if (is_flipped) {
      options.transform = (has_map ? options.transform : transform(sensor)).flip_polarity();
    }
    EXPECT_TRUE(are_close(grid_of(ctx(), input), expected));
    if (has_map) {
      EXPECT_TRUE(are_close(streamed_in_chunks(ctx(), random, input, options, false), expected));
    }
    options.normalize = true;
    EXPECT_TRUE(are_close(grid_of(ctx(), input), grid_of(reference, input)));
  }
}

}  // namespace
}  // namespace densefold::test
