// Indices past 2^32, from one small chunk that is pushed again and again.

#include "events/streams.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

TEST(long_streams, count_and_index_past_32_bits) {
  constexpr std::int64_t chunk_size = 1 << 18;
  constexpr std::int64_t second_begin = (std::int64_t{1} << 32) + 1000;
  events::table chunk;
  for (std::int64_t i = 0; i < chunk_size; ++i) chunk.push_back(50'000, i < 1002 ? 0 : 1, 0, 1);

  context ctx = context::open("cpu");
  events::stream far_apart = events::stream_frames(
      ctx, {.sensor = {2, 1}, .count = 5, .overlap = 5 - second_begin, .merge_polarities = true});
  std::vector<interval> ranges;
  std::vector<values> counts;
  const auto keep = [&](const events::window& next) {
    ranges.push_back(next.range);
    counts.push_back(values_of(next.values));
  };
  std::int64_t total = 0;
  for (; total < second_begin; total += chunk_size) far_apart.push(chunk, keep);

  EXPECT_EQ(ranges, (std::vector<interval>{{0, 5}, {second_begin, second_begin + 5}}));
  EXPECT_EQ(counts, (std::vector<values>{{5, 0}, {2, 3}}));
  EXPECT_EQ(far_apart.report().num_events, total);
  EXPECT_EQ(far_apart.report().events.outside_windows, total - 10);
  EXPECT_TRUE(fails_with<data_error>({"event " + std::to_string(total)},
                                     [&] { far_apart.push(at_times({0}), keep); }));
}

}  // namespace
}  // namespace densefold::test
