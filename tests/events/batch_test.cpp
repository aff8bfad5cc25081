#include <algorithm>

#include "events/request.hpp"
#include "support/backends.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

using namespace events;

using event_batches = backend_test;
DENSEFOLD_ON_EVERY_BACKEND(event_batches);

TEST_P(event_batches, are_the_separate_calls_padded_with_zeros) {
  for (std::uint64_t seed = 0; seed < 2 * num_representations; ++seed) {
    SCOPED_TRACE(seed);
    random_source random(seed);
    const auto [sensor, input] = small_sample(random);
    const request asked(
        random, sensor, input,
        {seed % num_representations, seed >= num_representations, random.one_in(2)});
    const std::uint64_t cut = random.between(0, std::ssize(input));
    std::vector<view> samples{subrange(input, 0, cut), input, subrange(input, 0, 0),
                              subrange(input, cut, input.size())};
    // A part may miss all the windows.
    std::erase_if(samples, [&](const view& part) -> bool {
      return fails_with<data_error>({"no event is in any window"},
                                    [&] { compute(ctx(), part, asked.what); });
    });
    ASSERT_GE(samples.size(), 2U);
    std::vector<report> reports;
    tensor stacked = batch(ctx(), samples, asked.what, &reports);
    const event_tally total = ctx().last_report().events;
    EXPECT_EQ(stacked.shape(), batch_shape(ctx(), samples, asked.what));
    ASSERT_EQ(reports.size(), samples.size());

    values expected;
    std::int64_t longest = 0;
    std::uint64_t outside_sensor = 0;
    for (std::size_t i = 0; i < samples.size(); ++i) {
      tensor alone = compute(ctx(), samples[i], asked.what);
      const values own = values_of(alone);
      expected.insert(expected.end(), own.begin(), own.end());
      expected.resize((i + 1) * stacked.shape().without_first().num_elements());
      longest = std::max(longest, alone.shape()[0]);
      outside_sensor += ctx().last_report().events.outside_sensor;
      EXPECT_EQ(reports[i].events, ctx().last_report().events);
      EXPECT_EQ(reports[i].windows, ctx().last_report().windows);
    }
    EXPECT_EQ(stacked.shape()[1], longest);
    EXPECT_EQ(total.outside_sensor, outside_sensor);
    EXPECT_TRUE(are_close(values_of(stacked), expected));

    std::fill_n(static_cast<std::byte*>(stacked.bytes().data), stacked.bytes().size, std::byte{7});
    batch_into(ctx(), samples, asked.what, stacked);
    EXPECT_TRUE(are_close(values_of(stacked), expected));
  }
}

TEST_P(event_batches, give_each_sample_its_own_span_and_transform_with_either_axis_first) {
  constexpr sensor_size sensor{9, 6};
  const transform whole(sensor);
  const std::vector transforms{
      whole.crop({1, 0}, {5, 4}), whole.flip_polarity().center_crop({5, 4}),
      whole.crop({-2, 3}, {5, 4}).flip_left_right(), whole.downsample({5, 4})};
  const std::vector<representation> kinds{
      voxel_options{.bins = 3},
      voxel_options{.bins = 2, .normalize = true},
      frame_options{.window_us = 700},
      surface_options{.bins = 2, .tau_us = 300},
      histogram_options{.bins = 3},
      density_options{.bins = 3, .windows = {.duration_us = 900}},
      tore_options{.depth = 2, .bins = 2},
      bina_rep_options{.frames = 2, .bits = 3},
      hats_options{.cell_size = 3, .patch_size = 3}};
  for (std::size_t seed = 0; seed < kinds.size(); ++seed) {
    SCOPED_TRACE(seed);
    random_source random(seed);
    std::vector<stream> inputs;
    std::vector<std::int64_t> starts;
    std::vector<std::int64_t> ends;
    for (const std::size_t size : {700, 0, 2100, 90}) {
      const std::int64_t first_us = random.between(-1'000'000, 1'000'000);
      inputs.push_back(random_stream(random, {sensor, size, first_us, 3, true}));
      starts.push_back(first_us + random.between(-50, 50));
      ends.push_back(starts.back() + random.between(200, 3000));
    }
    const std::vector<view> samples(inputs.begin(), inputs.end());
    batch_options own{starts, ends, transforms};
    tensor by_sample = batch(ctx(), samples, kinds[seed], nullptr, own);
    const std::size_t num_items = by_sample.shape()[1];
    const std::size_t item_size = by_sample.shape().num_elements() / samples.size() / num_items;

    values expected;
    for (std::size_t i = 0; i < samples.size(); ++i) {
      representation what = kinds[seed];
      std::visit(
          [&](auto& options) {
            options.start_us = starts[i];
            options.end_us = ends[i];
            options.transform = transforms[i];
          },
          what);
      const values alone = values_of(compute(ctx(), samples[i], what));
      expected.insert(expected.end(), alone.begin(), alone.end());
      expected.resize((i + 1) * num_items * item_size);
    }
    EXPECT_TRUE(are_close(values_of(by_sample), expected));

    values swapped;
    for (std::size_t k = 0; k < num_items * samples.size(); ++k) {
      const auto item =
          expected.begin() + (k % samples.size() * num_items + k / samples.size()) * item_size;
      swapped.insert(swapped.end(), item, item + item_size);
    }
    own.time_first = true;
    tensor by_time = batch(ctx(), samples, kinds[seed], nullptr, own);
    EXPECT_EQ(by_time.shape()[0], num_items);
    EXPECT_EQ(by_time.shape()[1], samples.size());
    EXPECT_TRUE(are_close(values_of(by_time), swapped));
  }
}

TEST_P(event_batches, refuse_settings_that_do_not_suit_their_samples) {
  const stream input = at_times({0, 5});
  const std::vector<view> samples{input, input};
  const auto is_refused = [&](const batch_options& own,
                              std::initializer_list<std::string_view> phrases) {
    return fails_with<argument_error>(phrases, [&] {
      batch(ctx(), samples, frame_options{.sensor = {4, 4}, .bins = 2}, nullptr, own);
    });
  };
  using times = std::vector<std::int64_t>;
  EXPECT_TRUE(is_refused({.end_us = times{9}}, {"end_us", "1 values", "2 samples"}));
  EXPECT_TRUE(is_refused({.start_us = times{0, 7}, .end_us = times{9, 3}}, {"sample 1", "end_us"}));
  const std::vector transforms{transform({4, 4}), transform({4, 4}).halve()};
  EXPECT_TRUE(is_refused({.transforms = transforms}, {"sample 1", "2x2", "4x4"}));
}

TEST_P(event_batches, name_the_sample_at_fault) {
  const stream good = at_times({0, 5});
  const stream bad = at_times({90'000, 0});
  const frame_options options{.sensor = {1, 1}, .bins = 2};
  const std::vector<view> samples{good, good, bad, good};
  EXPECT_TRUE(
      fails_with<data_error>({"sample 2", "event 1"}, [&] { batch(ctx(), samples, options); }));
  EXPECT_EQ(totals_of(batch(ctx(), std::span(samples).first(2), options)), (values{2, 2}));
  tensor too_small(ctx(), {1, 2, 2, 1, 1}, dtype::int16);
  EXPECT_TRUE(fails_with<argument_error>({"(2, 2, 2, 1, 1)"}, [&] {
    batch_into(ctx(), std::span(samples).first(2), options, too_small);
  }));
}

}  // namespace
}  // namespace densefold::test
