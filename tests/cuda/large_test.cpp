// Sizes and indices past what one block, or 32 bits, can hold.

#include <cuda_runtime_api.h>

#include "cuda/accumulate/queue.hpp"
#include "cuda/decode.hpp"
#include "cuda/jobs.hpp"
#include "densefold/bitmap.hpp"
#include "events/event_input.hpp"
#include "events/oracle.hpp"
#include "support/backends.hpp"

namespace densefold::test {
namespace {

using namespace detail;

constexpr std::int64_t two_to_32 = std::int64_t{1} << 32;

class gpu_indices : public ::testing::Test {
 protected:
  void SetUp() override { require_gpu(); }
};
using gpu_large = gpu_indices;

TEST_F(gpu_indices, a_streams_events_are_ranked_sorted_and_named_past_2_to_the_32) {
  constexpr std::uint64_t gone_by = two_to_32 - 1000;
  stream input(5000);
  for (std::size_t i = 0; i < input.size(); ++i) input[i].t = static_cast<std::int64_t>(i);
  input[2500].t = 10;
  input[4000].t = -20'000;
  context ctx = context::open("cuda");
  const events::stored placed = copy_to(ctx, input, memory_kind::device);
  call_costs costs;
  cuda::gpu device{{ctx.options(), costs, thread_pool()}, 0};
  cuda::device_queue queue(device);
  queue.begin({1, 1}, {.max_backstep_us = 10'000, .max_gap_us = 10});
  queue.seen().events.count = gone_by;
  queue.discard_before(gone_by);
  queue.append(reader_of(event_input("test", placed).get()));
  EXPECT_EQ(queue.count_before(2000), two_to_32 + 1001);
  EXPECT_EQ(queue.seen().fault.kind, fault_kind::time_jump);
  EXPECT_EQ(queue.seen().fault.index, two_to_32 + 3000);
}

TEST_F(gpu_large, a_chunk_may_have_more_tiles_than_a_block_scans_at_once) {
  random_source random(1);
  stream input = random_stream(random, {{9, 9}, 2100 * cuda::tile_events + 5, 0, 3});
  // Events are behind this time from before the 2048th tile until after it.
  input[1800 * cuda::tile_events].t = input[2070 * cuda::tile_events].t;
  const events::voxel_options options{
      .sensor = {9, 9}, .bins = 4, .rules = {.max_backstep_us = events::no_limit}};
  context gpu = context::open("cuda");
  EXPECT_TRUE(are_close(values_of(voxel_grid(gpu, input, options)),
                        oracle::compute(oracle::in_order(input), options)));
}

TEST_F(gpu_large, raw_words_may_have_more_tiles_than_a_block_has_threads) {
  random_source random(1);
  job work = random_raw_job(random, events::raw_format::evt3, 258 * cuda::tile_words + 5);
  work.push_ends = {work.size()};
  context gpu = context::open("cuda");
  EXPECT_EQ(expect_as_the_reference(gpu, work, {route::recording}), "");
}

TEST_F(gpu_large, a_fold_has_chunks_and_windows_past_2_to_the_32) {
  using namespace bitmap;
  constexpr std::int64_t chunks = two_to_32 + 4096;
  context gpu = context::open("cuda");
  bits found = bits::uninitialized(gpu, chunks, memory_kind::device);
  const auto fill_bytes = [&](std::int64_t first_bit, std::int64_t count, int value) {
    ASSERT_EQ(cudaMemsetAsync(bitmap::mutable_view(found).data() + first_bit / 8, value, count),
              cudaSuccess);
    ASSERT_EQ(cudaStreamSynchronize(nullptr), cudaSuccess);
  };
  fill_bytes(0, chunks / 8, 0xFF);
  fill_bytes(0, 1, 0x7F);
  fill_bytes(two_to_32 + 800, (4096 - 800) / 8, 0);
  EXPECT_EQ(highest_set_bit(gpu, found), two_to_32 + 799);

  // The longest window that is clear of the miss at chunk 7.
  const fold_result result = fold_unfold(gpu, found, {chunks, 1, {two_to_32 + 792}});
  EXPECT_EQ(result.hit, two_to_32 + 800);
  const auto retained_around = [&](std::int64_t bit) {
    const bitmap::view two_bytes(result.retained.data() + bit / 8 - 1, 16, memory_kind::device);
    return to_string(copy_to(gpu, two_bytes, memory_kind::host));
  };
  EXPECT_EQ(retained_around(8), "0000000011111111");
  EXPECT_EQ(retained_around(two_to_32), "1111111111111111");
  EXPECT_EQ(retained_around(two_to_32 + 800), "1111111100000000");
}

}  // namespace
}  // namespace densefold::test
