// Data that is larger than the card, on an emulated one that counts every byte and page it moves.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <span>

#include "cuda/jobs.hpp"
#include "cuda_emulator/control.hpp"
#include "dispatch/dispatcher.hpp"
#include "events/event_input.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

using namespace detail;
using namespace events;
using cuda_emulator::activity_so_far;

constexpr std::uint64_t card_bytes = 512 << 10;
constexpr std::uint64_t events_per_card = card_bytes / sizeof(event);

struct route_case {
  const char* label;
  gpu_memory mode;
  memory_kind memory;
  cuda_emulator::schedule order;
};

void PrintTo(const route_case& way, std::ostream* out) { *out << way.label; }

std::uint64_t bytes_sent_up() {
  const cuda_emulator::activity seen = activity_so_far();
  return seen.bytes_to_device + seen.pages.bytes_to_device;
}

std::uint64_t bytes_sent_down() {
  const cuda_emulator::activity seen = activity_so_far();
  return seen.bytes_to_host + seen.pages.bytes_to_host;
}

/// Chunks meet inside pages, which may travel with both.
::testing::AssertionResult is_about_once(std::uint64_t moved_bytes, std::uint64_t size_bytes) {
  const double times = static_cast<double>(moved_bytes) / static_cast<double>(size_bytes);
  return ::testing::AssertionResult(times >= 1 && times < 1.1) << "moved " << times << " times";
}

class small_card : public ::testing::Test {
 protected:
  void SetUp() override { start_counting(); }
  void TearDown() override { cuda_emulator::reset(); }

  void start_counting() const { cuda_emulator::reset(machine); }

  stream make_events(std::uint64_t count) { return random_stream(random, {{8, 8}, count}); }

  template <class Options>
  static values on_reference(tensor (*make)(context&, const view&, const Options&),
                             const view& input, const Options& options) {
    context reference = context::open("reference");
    return values_of(make(reference, input, options));
  }

  cuda_emulator::settings machine{.device_bytes = card_bytes};
  random_source random{1};
  const voxel_options voxels{.sensor = {8, 8}, .bins = 5, .memory = memory_kind::host};
};

class each_route : public small_card, public ::testing::WithParamInterface<route_case> {
 protected:
  each_route() { machine.order = GetParam().order; }

  /// With the default budget: half of the card.
  static context open() { return context::open("cuda", {.memory = GetParam().mode}); }

  static void expect_no_thrashing() {
    const cuda_emulator::activity seen = activity_so_far();
    EXPECT_LE(seen.peak_device_bytes, card_bytes / 2 + card_bytes / 32) << "but for split pages";
    EXPECT_EQ(seen.pages.evictions, 0);
    EXPECT_EQ(seen.pages.device_faults, 0);
    EXPECT_LT(seen.pageable_bytes, card_bytes / 8) << "only bookkeeping may go unpinned";
  }
};

using enum cuda_emulator::schedule;
INSTANTIATE_TEST_SUITE_P(
    on, each_route,
    ::testing::Values(
        route_case{"device_pageable", gpu_memory::device, memory_kind::host, lazy},
        route_case{"device_pinned", gpu_memory::device, memory_kind::pinned, shuffled},
        route_case{"managed_pageable", gpu_memory::managed, memory_kind::host, lazy},
        route_case{"managed", gpu_memory::managed, memory_kind::managed, newest_first},
        route_case{"managed_lazy", gpu_memory::managed, memory_kind::managed, lazy}),
    ::testing::PrintToStringParamName());

TEST_P(each_route, events_of_four_times_the_card_go_up_once) {
  const stream input = make_events(4 * events_per_card);
  context gpu = open();
  const stored placed = copy_to(gpu, input, GetParam().memory);
  EXPECT_EQ(values_of(voxel_grid(gpu, placed, voxels)), on_reference(voxel_grid, input, voxels));
  EXPECT_TRUE(is_about_once(bytes_sent_up(), 4 * card_bytes));
  EXPECT_LT(bytes_sent_down(), card_bytes / 16);
  expect_no_thrashing();
}

TEST_P(each_route, a_raw_stream_of_four_times_the_card_goes_up_once) {
  job work = random_raw_job(random, raw_format::evt2, 4 * card_bytes / sizeof(evt2::word));
  // All of it spans a millisecond, and would otherwise wait on the card for late events.
  work.rules.max_backstep_us = 0;
  work.what =
      frame_options{.sensor = {32, 3}, .window_us = 50, .overlap = 20, .dtype = dtype::int32};
  work.push_ends = {work.size() / 3, work.size()};
  context gpu = open();
  EXPECT_EQ(expect_as_the_reference(gpu, work, {route::live, GetParam().memory}), "");
  EXPECT_TRUE(is_about_once(bytes_sent_up(), 4 * card_bytes));
  EXPECT_LT(bytes_sent_down(), card_bytes / 4);
  expect_no_thrashing();
}

TEST_P(each_route, an_output_of_four_times_the_card_comes_down_once) {
  const stream input = random_stream(random, {{32, 32}, 1000});
  frame_options options{.sensor = {32, 32}, .bins = 256, .dtype = dtype::int32};
  const values expected = on_reference(frames, input, options);
  options.memory = GetParam().memory;
  context gpu = open();
  tensor counts = frames(gpu, input, options);
  ASSERT_EQ(counts.bytes().size, 4 * card_bytes);
  EXPECT_EQ(values_of(counts), expected);
  EXPECT_TRUE(is_about_once(bytes_sent_down(), 4 * card_bytes));
  expect_no_thrashing();
}

TEST_P(each_route, warm_pushes_allocate_nothing_and_input_runs_ahead_of_the_windows) {
  context gpu = context::open("cuda", {.chunk_events = 500, .memory = GetParam().mode});
  const stored placed = copy_to(gpu, stream(3000), GetParam().memory);
  events::stream windows =
      stream_frames(gpu, {.sensor = {1, 1}, .count = 100, .memory = memory_kind::host});
  const auto sent = [&] {
    return std::max(bytes_sent_up(), windows.report().costs.to_device.bytes);
  };
  /// Returns what had been sent when the first window came.
  const auto push = [&](std::uint64_t size) {
    const std::uint64_t sent_before = sent();
    std::vector<std::uint64_t> sent_by_window;
    windows.push(subrange(placed, 0, size), [&](const window& made) {
      sent_by_window.push_back(sent() - sent_before);
      EXPECT_EQ(values_of(made.values), (values{0, 100}));
    });
    EXPECT_EQ(sent_by_window.size(), size / 100);
    return sent_by_window.at(0);
  };
  const std::uint64_t sent_ahead = push(2000);
  // A prefetch counts only when it runs, which a lazy schedule puts off.
  if (GetParam().memory != memory_kind::managed || GetParam().order != lazy) {
    EXPECT_GE(sent_ahead, 2 * 500 * sizeof(event));
  }
  const auto allocations = [&] {
    return std::pair(activity_so_far().allocations, windows.report().costs.allocations);
  };
  const auto when_warm = allocations();
  for (const std::uint64_t size : {100, 3000, 700}) push(size);
  EXPECT_EQ(allocations(), when_warm);
}

TEST_P(each_route, a_budget_that_is_too_small_is_named_with_one_that_would_do) {
  const stream input = make_events(1000);
  context gpu = context::open("cuda", {.memory = GetParam().mode, .budget_bytes = 1000});
  EXPECT_TRUE(fails_with<limit_error>({"budget of 1000 bytes", "at least", "budget_bytes"},
                                      [&] { voxel_grid(gpu, input, voxels); }));
}

#if CUDART_VERSION >= 13000
cudaMemLocation location_of(int processor) {
  return {processor == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice,
          processor};
}
#else
int location_of(int processor) { return processor; }
#endif

TEST_F(small_card, the_owners_advice_is_left_as_it_was) {
  constexpr std::size_t page = 4096;
  const stream input = make_events(4 * events_per_card);
  context gpu = context::open("cuda", {.memory = gpu_memory::managed});
  storage buffer = gpu.allocate(4 * card_bytes, memory_kind::managed);
  auto* const bytes = static_cast<std::byte*>(buffer.data());
  const std::span records(static_cast<event*>(buffer.data()), input.size());
  std::ranges::copy(input, records.begin());
  // Most of these ranges end inside blocks.
  const auto advise = [&](std::size_t first, std::size_t end, cudaMemoryAdvise what, int where) {
    ASSERT_EQ(cudaMemAdvise(bytes + first * page, (end - first) * page, what, location_of(where)),
              cudaSuccess);
  };
  advise(101, 250, cudaMemAdviseSetReadMostly, 0);
  advise(203, 300, cudaMemAdviseSetPreferredLocation, 0);
  advise(350, 399, cudaMemAdviseSetPreferredLocation, cudaCpuDeviceId);
  const auto advice = [&] {
    std::vector<int> all(2 * buffer.size_bytes() / page);
    for (std::size_t i = 0; i < all.size(); ++i) {
      cudaMemRangeGetAttribute(
          &all[i], sizeof(int),
          i % 2 == 0 ? cudaMemRangeAttributeReadMostly : cudaMemRangeAttributePreferredLocation,
          bytes + i / 2 * page, page);
    }
    return all;
  };
  const std::vector<int> before = advice();
  start_counting();
  EXPECT_EQ(values_of(voxel_grid(gpu, from_records(records, memory_kind::managed), voxels)),
            on_reference(voxel_grid, input, voxels));
  EXPECT_EQ(advice(), before);
  EXPECT_TRUE(is_about_once(bytes_sent_up(), 4 * card_bytes));
  EXPECT_LT(bytes_sent_down(), card_bytes / 4);
}

TEST_F(small_card, blocks_that_were_released_do_not_starve_the_next_context) {
  const stream input = make_events(4 * events_per_card);
  context first = context::open("cuda");
  const stored managed = copy_to(first, input, memory_kind::managed);
  voxel_grid(first, managed, voxels);
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  cudaMemGetInfo(&free_bytes, &total_bytes);
  ASSERT_LT(free_bytes, card_bytes / 16);

  context next = context::open("cuda");
  EXPECT_EQ(values_of(voxel_grid(next, input, voxels)), on_reference(voxel_grid, input, voxels));
  EXPECT_GT(next.last_report().costs.scratch_bytes, card_bytes / 8);
}

TEST_F(small_card, the_start_of_managed_events_stays_on_the_card_for_the_next_call) {
  context gpu = context::open("cuda", {.chunk_events = 1000, .memory = gpu_memory::managed});
  for (const std::uint64_t count : {events_per_card / 4, events_per_card}) {
    const stream input = make_events(count);
    const stored managed = copy_to(gpu, input, memory_kind::managed);
    voxel_grid(gpu, managed, voxels);
    start_counting();
    EXPECT_EQ(values_of(voxel_grid(gpu, managed, voxels)), on_reference(voxel_grid, input, voxels));
    EXPECT_LE(activity_so_far().pages.bytes_to_device,
              count == events_per_card ? card_bytes / 8 * 7 : 0);
    EXPECT_EQ(activity_so_far().pages.bytes_to_host, 0);
  }
}

TEST_F(small_card, a_managed_buffer_stays_on_the_card_until_the_host_fills_it_again) {
  context gpu = context::open("cuda", {.memory = gpu_memory::managed});
  storage buffer = gpu.allocate(card_bytes / 8, memory_kind::managed);
  const std::span records(static_cast<event*>(buffer.data()), events_per_card / 8);
  for (int filling = 0; filling < 2; ++filling) {
    const stream input = make_events(records.size());
    std::ranges::copy(input, records.begin());
    for (const std::uint64_t travels : {buffer.size_bytes(), std::uint64_t{0}}) {
      start_counting();
      EXPECT_EQ(values_of(voxel_grid(gpu, from_records(records, memory_kind::managed), voxels)),
                on_reference(voxel_grid, input, voxels));
      EXPECT_EQ(activity_so_far().pages.bytes_to_device, travels);
      EXPECT_EQ(activity_so_far().pages.bytes_to_host, 0);
    }
  }
}

TEST_F(small_card, a_result_for_the_device_may_exceed_it_only_in_the_mode_managed) {
  const stream input = random_stream(random, {{32, 32}, 1000});
  frame_options options{.sensor = {32, 32}, .bins = 128, .dtype = dtype::int32};
  const values expected = on_reference(frames, input, options);
  options.memory = memory_kind::device;
  context plain = context::open("cuda");
  EXPECT_TRUE(fails_with<limit_error>({"out of memory"}, [&] { frames(plain, input, options); }));
  context gpu = context::open("cuda", {.memory = gpu_memory::managed});
  const tensor counts = frames(gpu, input, options);
  tensor copy(gpu, counts.shape(), counts.dtype(), memory_kind::host);
  gpu.copy(counts.bytes(), copy.bytes());
  EXPECT_EQ(values_of(copy), expected);
}

TEST_F(small_card, the_managed_pool_reuses_blocks_and_keeps_no_more_than_the_budget) {
  std::optional<context> gpu = context::open("cuda", {.memory = gpu_memory::managed});
  const void* first = gpu->allocate(100'000, memory_kind::managed).data();
  const storage survivor = gpu->allocate(99'000, memory_kind::managed);
  EXPECT_EQ(survivor.data(), first);
  EXPECT_EQ(activity_so_far().managed_allocations, 1);

  gpu->allocate(card_bytes, memory_kind::managed);
  EXPECT_EQ(cuda_emulator::live_allocations(), 1);
  gpu->allocate(1, memory_kind::managed);
  EXPECT_EQ(cuda_emulator::live_allocations(), 2);
  gpu.reset();
  EXPECT_EQ(cuda_emulator::live_allocations(), 1);
}

TEST_F(small_card, a_device_that_cannot_oversubscribe_says_so_and_points_to_the_device_mode) {
  machine.can_oversubscribe = false;
  start_counting();
  EXPECT_TRUE(fails_with<backend_error>({"cannot oversubscribe", "mode device"}, [] {
    context::open("cuda", {.memory = gpu_memory::managed});
  }));
  context gpu = context::open("cuda");
  const stream input = make_events(2 * events_per_card);
  EXPECT_TRUE(fails_with<limit_error>({"cannot oversubscribe", "mode device"},
                                      [&] { copy_to(gpu, input, memory_kind::managed); }));
  EXPECT_EQ(values_of(voxel_grid(gpu, input, voxels)), on_reference(voxel_grid, input, voxels));
}

TEST_F(small_card, chunks_shrink_while_the_card_is_full_and_grow_when_it_is_not) {
  const stream input = make_events(events_per_card);
  const values expected = on_reference(voxel_grid, input, voxels);
  context gpu = context::open("cuda");
  const auto scratch_of_a_call = [&] {
    EXPECT_EQ(values_of(voxel_grid(gpu, input, voxels)), expected);
    return gpu.last_report().costs.scratch_bytes;
  };
  storage neighbour = gpu.allocate(card_bytes - 2000, memory_kind::device);
  EXPECT_TRUE(fails_with<limit_error>({"out of memory"}, scratch_of_a_call));

  neighbour = {};
  neighbour = gpu.allocate(card_bytes / 8 * 7, memory_kind::device);
  EXPECT_LT(scratch_of_a_call(), card_bytes / 8);
  start_counting();
  scratch_of_a_call();
  EXPECT_EQ(activity_so_far().allocations, 0) << "a warm call does not try again in vain";

  neighbour = {};
  EXPECT_GT(scratch_of_a_call(), card_bytes / 4);
}

TEST_P(each_route, a_stream_that_fails_anywhere_leaks_nothing_and_leaves_the_context_usable) {
  job work = random_raw_job(random, raw_format::evt3, 1200);
  work.what = frame_options{.sensor = {32, 3}, .count = 100'000};
  work.push_ends = {work.size()};
  const auto run = [&](context& gpu) {
    expect_as_the_reference(gpu, work, {route::live, GetParam().memory});
  };
  const context_options options{.chunk_events = 1000, .memory = GetParam().mode};
  std::optional<context> gpu = context::open("cuda", options);
  start_counting();
  run(*gpu);
  const cuda_emulator::activity needed = activity_so_far();

  for (std::size_t i = 0; i < needed.launches + needed.allocations; ++i) {
    SCOPED_TRACE(i);
    gpu = context::open("cuda", options);
    cuda_emulator::settings failing = machine;
    if (i < needed.launches) {
      failing.refused_launch = i;
    } else {
      failing.failed_allocation = i - needed.launches;
    }
    cuda_emulator::reset(failing);
    try {
      run(*gpu);
      EXPECT_GE(i, needed.launches) << "only memory can be done without";
    } catch (const error&) {
      run(*gpu);
    }
    gpu.reset();
    EXPECT_EQ(cuda_emulator::live_objects(), 0);
  }
}

}  // namespace
}  // namespace densefold::test
