#include "events/streams.hpp"
#include "support/allocation_counter.hpp"
#include "support/backends.hpp"

namespace densefold::test {
namespace {

using namespace events;

using event_memory = backend_test;
DENSEFOLD_ON_EVERY_BACKEND(event_memory);

TEST_P(event_memory, warm_into_calls_allocate_nothing) {
  random_source random(2);
  const stream input = random_stream(random, {{16, 16}, 3000, 0, 3, true});
  const voxel_options voxels{.sensor = {16, 16}, .bins = 4};
  const frame_options windows{.sensor = {16, 16}, .window_us = 500};
  const surface_options surfaces{.sensor = {16, 16}, .bins = 7, .tau_us = 300};
  tensor grid = voxel_grid(ctx(), input, voxels);
  tensor counts = frames(ctx(), input, windows);
  tensor decayed = time_surface(ctx(), input, surfaces);
  EXPECT_GT(ctx().last_report().costs.allocations, 0);

  std::uint64_t reported = 0;
  const std::uint64_t on_heap = count_heap_allocations([&] {
    voxel_grid_into(ctx(), input, voxels, grid);
    reported += ctx().last_report().costs.allocations;
    frames_into(ctx(), input, windows, counts);
    reported += ctx().last_report().costs.allocations;
    time_surface_into(ctx(), input, surfaces, decayed);
    reported += ctx().last_report().costs.allocations;
  });
  EXPECT_EQ(reported, 0);
  if (GetParam().counts_heap) {
    EXPECT_EQ(on_heap, 0);
    EXPECT_GT(count_heap_allocations([&] { frames(ctx(), input, windows); }), 0);
  }
}

TEST_P(event_memory, scratch_does_not_grow_with_the_number_of_events) {
  context small_chunks = context::open(GetParam().name, {.threads = 2, .chunk_events = 500});
  const auto scratch_for = [&](std::size_t size) {
    random_source random(3);
    voxel_grid(small_chunks, random_stream(random, {{16, 16}, size}),
               {.sensor = {16, 16}, .bins = 4});
    return small_chunks.last_report().costs.scratch_bytes;
  };
  const std::uint64_t scratch = scratch_for(5000);
  EXPECT_GT(scratch, 0);
  EXPECT_EQ(scratch_for(50'000), scratch);
}

}  // namespace
}  // namespace densefold::test
