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
