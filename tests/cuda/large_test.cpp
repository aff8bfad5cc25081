// Sizes and indices past what one block, or 32 bits, can hold.

#include <cuda_runtime_api.h>

#include <array>
#include <utility>

#include "cuda/accumulate/engine.hpp"
#include "cuda/jobs.hpp"
#include "cuda/stream.hpp"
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

/// The accumulation's parts, for a stream of which 2^32 - 1000 events have gone by.
struct late_in_a_stream {
  static constexpr std::uint64_t first_index = two_to_32 - 1000;
  static constexpr accumulate_operation by_index{
      .sensor = {1, 1}, .axis = slice_axis::index, .output_type = dtype::int32};

  context_options options{.chunk_events = 3000};
  call_costs costs;
  cuda::gpu device{{options, costs, thread_pool()}, 0};
  cuda::event_feed feed{device};
  cuda::plane_ring planes{device};
  std::array<std::int32_t, 2> counts{};
  buffer output = to_write(counts.data(), sizeof counts);
  outcome result;
};

TEST_F(gpu_indices, events_are_sliced_and_named_past_2_to_the_32) {
  stream input(5000);
  const std::array<slice, 2> slices{{{5, two_to_32 + 1}, {two_to_32 + 1, two_to_32 + 3001}}};
  late_in_a_stream late;
  const auto count = [&] {
    cuda::slice_accumulator known(late.device, late.feed, late.planes);
    known.begin(late.by_index, slices, late.output);
    late.feed.begin(false, late.first_index);
    known.push(event_input("test", input).get());
    known.finish(late.result);
  };
  count();
  EXPECT_EQ(late.result.tally.outside_windows, 999);
  EXPECT_EQ(late.counts, (std::array{1001, 3000}));

  input[4000].t = -20'000;
  count();
  EXPECT_EQ(late.result.fault.kind, fault_kind::time_jump);
  EXPECT_EQ(late.result.fault.index, two_to_32 + 3000);
}

TEST_F(gpu_indices, a_stream_pauses_and_faults_past_2_to_the_32) {
  stream input(5000);
  for (std::size_t i = 0; i < input.size(); ++i) input[i].t = static_cast<std::int64_t>(i);
  input[4000].t = -20'000;
  late_in_a_stream late;
  accumulate_operation op = late.by_index;
  op.slots = 2;
  cuda::stream_engine steps(late.device, late.feed, late.planes);
  steps.begin(op, late.output, late.first_index);
  const event_input lent("test", input);
  steps.push(lent.get());
  std::int64_t begin = late.first_index;
  for (const std::int64_t end : {two_to_32 + 1, two_to_32 + 2500}) {
    steps.step(open_step{{std::exchange(begin, end), end}}, late.result);
    steps.step(take_step{end}, late.result);
    EXPECT_TRUE(late.result.position.is_paused);
    EXPECT_EQ(late.result.position.num_taken, end);
    EXPECT_EQ(late.result.position.time_us, end - late.first_index);
    steps.step(close_step{}, late.result);
  }
  EXPECT_EQ(late.counts, (std::array{1001, 2499}));
  steps.step(take_step{INT64_MAX}, late.result);
  EXPECT_EQ(late.result.fault.index, two_to_32 + 3000);
}

TEST_F(gpu_large, a_chunk_may_have_more_tiles_than_a_block_scans_at_once) {
  random_source random(1);
  stream input = random_stream(random, {{9, 9}, 2100 * cuda::tile_events + 5, 0, 3});
  // Events are held at this time from before the 2048th tile until after it.
  input[1800 * cuda::tile_events].t = input[2070 * cuda::tile_events].t;
  const events::voxel_options options{
      .sensor = {9, 9}, .bins = 4, .rules = {.max_backstep_us = events::no_limit}};
  context gpu = context::open("cuda");
  EXPECT_TRUE(are_close(values_of(voxel_grid(gpu, input, options)),
                        oracle::compute(oracle::with_times_held(input), options)));
}

TEST_F(gpu_large, raw_words_may_have_more_tiles_than_a_block_has_threads) {
  random_source random(1);
  job work = random_raw_job(random, encoding::evt3, 258 * cuda::tile_words + 5);
  work.push_ends = {work.size()};
  context gpu = context::open("cuda");
  EXPECT_EQ(expect_as_the_reference(work, accumulate(gpu, work)), fault_kind::none);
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
