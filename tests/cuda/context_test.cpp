// A GPU context among the caller's other work: streams, memory, reports and processes.

#include <cuda_runtime_api.h>
#include <unistd.h>

#include <chrono>
#include <memory>
#include <thread>

#include "events/oracle.hpp"
#include "support/backends.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

using namespace events;

class gpu_context : public backend_test {
 protected:
  random_source random{1};
  const stream input = random_stream(random, {{8, 8}, 3000});
  const std::uint64_t input_bytes = input.size() * sizeof(event);
  const voxel_options options{.sensor = {8, 8}, .bins = 3};
  const values expected = oracle::compute(input, options);
};
DENSEFOLD_ON_EVERY_BACKEND(gpu_context);

view view_of(const storage& records) {
  return from_records(
      std::span(static_cast<const event*>(records.data()), records.size_bytes() / sizeof(event)),
      records.memory());
}

TEST_P(gpu_context, work_waits_for_what_the_callers_stream_is_still_writing) {
  cudaStream_t created = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking), cudaSuccess);
  const std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)> owner(created,
                                                                         cudaStreamDestroy);
  storage source = ctx().allocate(input_bytes, memory_kind::device);
  const auto dawdle = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(5)); };
  ctx().copy({input.data(), input_bytes}, source.bytes());

  // With a stated span there is no survey, so the upload itself has to wait.
  voxel_options with_span = options;
  with_span.start_us = input.front().t;
  with_span.end_us = input.back().t;
  for (cudaStream_t callers : {created, cudaStream_t{nullptr}}) {
    context gpu = context::open("cuda", {.cuda_stream = callers});
    tensor grid = voxel_grid(gpu, input, options);
    for (const memory_kind memory : {memory_kind::device, memory_kind::pinned}) {
      for (const voxel_options& asked : {options, with_span}) {
        storage late = gpu.allocate(input_bytes, memory);
        gpu.copy({stream(input.size()).data(), input_bytes}, late.bytes());
        cudaLaunchHostFunc(callers, dawdle, nullptr);
        cudaMemcpyAsync(late.data(), source.data(), input_bytes, cudaMemcpyDefault, callers);
        voxel_grid_into(gpu, view_of(late), asked, grid);
        EXPECT_EQ(values_of(grid), expected) << to_string(memory);
      }
    }
  }
  EXPECT_EQ(cudaStreamSynchronize(created), cudaSuccess) << "the stream is still the caller's";
}

TEST_P(gpu_context, resident_data_stays_on_the_device_and_host_data_travels_once) {
  context gpu = context::open("cuda");
  const call_costs& costs = gpu.last_report().costs;
  constexpr double bookkeeping_bytes = 500;
  const tensor on_host = voxel_grid(gpu, input, options);
  EXPECT_NEAR(costs.to_device.bytes, input_bytes + bookkeeping_bytes / 2, bookkeeping_bytes / 2);
  EXPECT_NEAR(costs.to_host.bytes, on_host.bytes().size + bookkeeping_bytes / 2,
              bookkeeping_bytes / 2);

  const stored resident = copy_to(gpu, input, memory_kind::device);
  tensor on_device = voxel_grid(gpu, resident, options);
  voxel_grid_into(gpu, resident, options, on_device);
  EXPECT_EQ(gpu.last_report().backend, "cuda");
  EXPECT_LT(costs.to_device.bytes, bookkeeping_bytes);
  EXPECT_LT(costs.to_host.bytes, bookkeeping_bytes);
  EXPECT_EQ(costs.allocations, 0);
  EXPECT_EQ(costs.launches, 6);
  EXPECT_EQ(values_of(copy_to(gpu, on_device, memory_kind::host)), expected);
}

TEST_P(gpu_context, other_backends_take_device_data_and_auto_leaves_it_there) {
  const stored resident = copy_to(ctx(), input, memory_kind::device);
  for (const std::string_view name : {"cpu", "reference", "auto"}) {
    context other = context::open(name);
    const tensor grid = voxel_grid(other, resident, options);
    EXPECT_EQ(other.last_report().backend, name == "auto" ? "cuda" : name);
    EXPECT_EQ(grid.memory(), memory_kind::device);
    EXPECT_EQ(values_of(copy_to(ctx(), grid, memory_kind::host)), expected);
  }
}

TEST_P(gpu_context, an_owner_outlives_its_context) {
  const tensor grid = [&] {
    context brief = context::open("cuda");
    return voxel_grid(brief, copy_to(brief, input, memory_kind::device), options);
  }();
  EXPECT_EQ(values_of(copy_to(ctx(), grid, memory_kind::host)), expected);
}

TEST_P(gpu_context, a_mislabelled_pointer_is_refused_and_does_no_harm) {
  const stored resident = copy_to(ctx(), input, memory_kind::device);
  view on_host = input;
  view on_device = resident;
  std::swap(on_host.memory, on_device.memory);
  EXPECT_TRUE(fails_with<argument_error>({"said to be in device memory", "is in host memory"},
                                         [&] { voxel_grid(ctx(), on_host, options); }));
  EXPECT_TRUE(fails_with<argument_error>({"said to be in host memory", "is in device memory"},
                                         [&] { voxel_grid(ctx(), on_device, options); }));
  EXPECT_EQ(values_of(voxel_grid(ctx(), input, options)), expected);
}

TEST_P(gpu_context, running_out_of_memory_leaves_it_usable) {
  EXPECT_TRUE(fails_with<limit_error>({"1125899906842624 bytes of device memory", "out of memory"},
                                      [&] { ctx().allocate(1LL << 50, memory_kind::device); }));
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_EQ(values_of(voxel_grid(ctx(), input, options)), expected);
}

TEST_P(gpu_context, a_device_that_does_not_exist_is_refused) {
  EXPECT_TRUE(fails_with<backend_error>({"cuda:99", "the last device is"},
                                        [] { context::open("cuda:99"); }));
}

TEST_P(gpu_context, threads_may_each_have_their_own) {
  std::vector<std::jthread> threads(3);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      context own = context::open("cuda", {.chunk_events = 1000});
      EXPECT_EQ(values_of(voxel_grid(own, input, options)), expected);
    });
  }
}

TEST_P(gpu_context, a_forked_child_is_told_why_it_has_no_gpu_and_can_use_the_cpu) {
  auto inherited = std::make_unique<context>(context::open("cuda"));
  auto resident = std::make_unique<stored>(copy_to(*inherited, input, memory_kind::device));
  const auto child_is_right = [&] {
    const bool refused =
        fails_with<backend_error>({"forked", "spawn"},
                                  [&] { voxel_grid(*inherited, input, options); }) &&
        fails_with<backend_error>({"forked", "spawn"}, [] { context::open("cuda"); });
    inherited.reset();
    resident.reset();
    context cpu = context::open("auto", {.threads = 1});
    return refused && values_of(voxel_grid(cpu, input, options)) == expected;
  };
  EXPECT_EXIT(_exit(child_is_right() ? 0 : 1), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace densefold::test
