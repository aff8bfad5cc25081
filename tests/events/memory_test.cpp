#include "events/request.hpp"
#include "support/allocation_counter.hpp"
#include "support/backends.hpp"

namespace densefold::test {
namespace {

using namespace events;

using event_memory = backend_test;
DENSEFOLD_ON_EVERY_BACKEND(event_memory);

TEST_P(event_memory, warm_into_calls_allocate_nothing) {
  random_source random(2);
  const stream input = random_stream(random, {{16, 16}, 1500, 0, 3, true});
  for (std::size_t i = 0; i < 2 * num_representations; ++i) {
    SCOPED_TRACE(i);
    const bool is_elaborate = i >= num_representations;
    const request asked(random, {16, 16}, input,
                        {i % num_representations, is_elaborate, is_elaborate});
    tensor out;
    EXPECT_GT(count_heap_allocations([&] { out = compute(ctx(), input, asked.what); }), 0);
    EXPECT_GT(ctx().last_report().costs.allocations, 0);

    const std::uint64_t on_heap =
        count_heap_allocations([&] { compute_into(ctx(), input, asked.what, out); });
    EXPECT_EQ(ctx().last_report().costs.allocations, 0);
    EXPECT_TRUE(on_heap == 0 || !GetParam().counts_heap) << on_heap;
  }
}

TEST(cpu_memory, warm_hats_has_room_for_more_events) {
  context cpu = context::open("cpu", {.threads = 1});
  random_source random(4);
  const hats_options options{.sensor = {16, 16}, .max_age_us = 5000};
  tensor out = hats(cpu, random_stream(random, {{16, 16}, 1000}), options);
  compute_into(cpu, random_stream(random, {{16, 16}, 2000}), options, out);
  EXPECT_EQ(cpu.last_report().costs.allocations, 0);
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
