// Sizes and indices past what one block, or 32 bits, can hold.

#include <cuda_runtime_api.h>

#include <array>

#include "cuda/events/feed.hpp"
#include "cuda/events/plane_ring.hpp"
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

/// Counts a chunk as if 2^32 - 1000 events had come before it.
cuda::stream_state count_late_in_a_stream(const stream& input, std::span<const slice> slices,
                                          std::span<std::int32_t> counts) {
  const context_options options;
  call_costs costs;
  cuda::gpu device({options, costs}, 0);
  cuda::event_feed feed(device);
  cuda::plane_ring planes(device);
  const accumulate_operation op{
      .sensor = {1, 1}, .axis = slice_axis::index, .output_type = dtype::int32};
  planes.begin(op, slices, to_write(counts.data(), counts.size_bytes()));
  feed.begin();
  feed.push(event_input("test", input).get(), [&](cuda::event_chunk chunk) {
    chunk.first_index += two_to_32 - 1000;
    cuda::scatter_pass pass = planes.pass_from(0);
    pass.inspects = true;
    find_tile_clocks(device, chunk, op.rules, feed.state(), feed.tile_clocks());
    scatter_events(device, chunk, pass, feed.tile_clocks(), feed.state());
    describe_fault(device, chunk, op, feed.tile_clocks(), feed.state());
    return true;
  });
  planes.finish_all();
  return feed.read_state();
}

TEST_F(gpu_indices, events_are_sliced_and_named_past_2_to_the_32) {
  stream input(5000);
  const std::array<slice, 2> slices{{{5, two_to_32 + 1}, {two_to_32 + 1, two_to_32 + 3001}}};
  std::array<std::int32_t, 2> counts{};
  EXPECT_EQ(count_late_in_a_stream(input, slices, counts).tally[cuda::tallied::outside_windows],
            999);
  EXPECT_EQ(counts, (std::array{1001, 3000}));

  input[4000].t = -20'000;
  const event_fault fault = count_late_in_a_stream(input, slices, counts).fault;
  EXPECT_EQ(fault.kind, fault_kind::time_jump);
  EXPECT_EQ(fault.index, two_to_32 + 3000);
}

TEST_F(gpu_large, a_chunk_may_have_more_tiles_than_a_block_has_threads) {
  random_source random(1);
  stream input = random_stream(random, {{9, 9}, 300 * cuda::tile_events + 5, 0, 3, true});
  // Events are held at this time for hundreds of tiles.
  input[1000].t = input[500'000].t;
  const events::voxel_options options{
      .sensor = {9, 9}, .bins = 4, .rules = {.max_backstep_us = events::no_limit}};
  context gpu = context::open("cuda");
  EXPECT_TRUE(are_close(values_of(voxel_grid(gpu, input, options)),
                        oracle::voxel_grid(oracle::with_times_held(input), options)));
}

TEST_F(gpu_large, a_fold_has_chunks_and_windows_past_2_to_the_32) {
  using namespace bitmap;
  constexpr std::int64_t chunks = two_to_32 + 4096;
  context gpu = context::open("cuda");
  bits found = bits::uninitialized(gpu, chunks, memory_kind::device);
  const auto fill_bytes = [&](std::int64_t first_bit, std::int64_t count, int value) {
    ASSERT_EQ(cudaMemsetAsync(mutable_view(found).data() + first_bit / 8, value, count),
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
    const view two_bytes(result.retained.data() + bit / 8 - 1, 16, memory_kind::device);
    return to_string(copy_to(gpu, two_bytes, memory_kind::host));
  };
  EXPECT_EQ(retained_around(8), "0000000011111111");
  EXPECT_EQ(retained_around(two_to_32), "1111111111111111");
  EXPECT_EQ(retained_around(two_to_32 + 800), "1111111100000000");
}

}  // namespace
}  // namespace densefold::test
