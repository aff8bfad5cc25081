// Memory, streams, devices and injected failures.
#include <unistd.h>

#include <array>
#include <thread>

#include "harness.hpp"

namespace cuda_emulator::test {
namespace {

using emulated_memory = fixture;
using emulated_streams = fixture;
using emulated_runtime = fixture;

__global__ void store(int* cells, int index, int value) { cells[index] = value; }

cudaError_t store_and_wait(int* cells, int index = 0) {
  const cudaError_t launched = launch_on(nullptr, 1, 1, store, cells, index, 1);
  return launched != cudaSuccess ? launched : cudaStreamSynchronize(nullptr);
}

TEST_F(emulated_memory, starts_out_poisoned) {
  EXPECT_EQ(device_ints(3).read(), std::vector(3, poisoned_int));
}

TEST_F(emulated_memory, catches_the_host_reading_device_memory) {
  const device_ints cells(std::vector{1});
  EXPECT_DEATH(std::ignore = +*static_cast<volatile int*>(cells.get()), "");
}

TEST_F(emulated_memory, catches_an_overrun) {
  const device_ints cells(64);
  EXPECT_EQ(store_and_wait(cells.get(), 63), cudaSuccess);
  EXPECT_DEATH(store_and_wait(cells.get(), 64), "");
  std::array<int, 65> host{};
  EXPECT_EQ(cudaMemcpyAsync(host.data(), cells.get(), sizeof host, cudaMemcpyDefault),
            cudaErrorInvalidValue);
  EXPECT_EQ(cudaMemsetAsync(cells.get(), 0, sizeof host), cudaErrorInvalidValue);
#ifdef __SANITIZE_ADDRESS__
  const device_ints few(3);
  EXPECT_DEATH(store_and_wait(few.get(), 3), "use-after-poison");
#endif
}

struct wrapped_pointer {
  std::size_t index;
  int* cells;
};

__global__ void store_through(wrapped_pointer target) { target.cells[target.index] = 1; }

TEST_F(emulated_memory, catches_a_pointer_that_the_device_cannot_follow) {
  std::vector<int> host(1);
  EXPECT_DEATH(store_and_wait(host.data()), "pageable host memory");
  EXPECT_DEATH(launch_on(nullptr, 1, 1, store_through, wrapped_pointer{0, host.data()}),
               "pageable host memory");
  const device_ints on_first_device(1);
  cudaSetDevice(1);
  EXPECT_DEATH(store_and_wait(on_first_device.get()), "another device");
}

TEST_F(emulated_memory, pinned_and_managed_memory_serve_both_sides) {
  void* pinned = nullptr;
  void* managed = nullptr;
  ASSERT_EQ(cudaMallocHost(&pinned, sizeof(int)), cudaSuccess);
  ASSERT_EQ(cudaMallocManaged(&managed, sizeof(int)), cudaSuccess);
  for (void* memory : {pinned, managed}) {
    EXPECT_EQ(store_and_wait(static_cast<int*>(memory)), cudaSuccess);
    EXPECT_EQ(*static_cast<int*>(memory), 1);
  }
  EXPECT_EQ(live_objects(), 2U);
  EXPECT_DEATH(cudaFree(pinned), "wrong call");
  cudaFreeHost(pinned);
  cudaFree(managed);
  EXPECT_DEATH(cudaFree(managed), "not allocated");
}

TEST_F(emulated_memory, runs_out) {
  reset({.device_bytes = 1000});
  const device_ints most(200);
  void* more = nullptr;
  EXPECT_EQ(cudaMalloc(&more, 201), cudaErrorMemoryAllocation);
  EXPECT_EQ(cudaMalloc(&more, 200), cudaSuccess);
  cudaFree(more);
}

enum class omission { none, wait_for_upload, wait_for_reader, final_wait };

__global__ void accumulate(int* sum, const int* value) { *sum += *value; }

/// Uploads numbers through one buffer on one stream, and adds them up on another.
bool pipeline_is_right(omission bug) {
  const std::array values = {1, 20, 300};
  const device_ints buffer(std::vector{0});
  const device_ints sum(std::vector{0});
  cudaStream_t copies = nullptr, kernels = nullptr;
  cudaEvent_t uploaded = nullptr, consumed = nullptr;
  for (auto* stream : {&copies, &kernels}) cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking);
  for (auto* event : {&uploaded, &consumed}) cudaEventCreateWithFlags(event, 0);

  for (const int& value : values) {
    if (bug != omission::wait_for_reader) cudaStreamWaitEvent(copies, consumed);
    cudaMemcpyAsync(buffer.get(), &value, sizeof value, cudaMemcpyDefault, copies);
    cudaEventRecord(uploaded, copies);
    if (bug != omission::wait_for_upload) cudaStreamWaitEvent(kernels, uploaded);
    launch_on(kernels, 1, 1, accumulate, sum.get(), buffer.get());
    cudaEventRecord(consumed, kernels);
  }
  int result = 0;
  cudaMemcpyAsync(&result, sum.get(), sizeof result, cudaMemcpyDefault, kernels);
  if (bug != omission::final_wait) cudaStreamSynchronize(kernels);
  const bool is_right = result == 321;

  for (auto* stream : {copies, kernels}) cudaStreamSynchronize(stream);
  for (auto* stream : {copies, kernels}) cudaStreamDestroy(stream);
  for (auto* event : {uploaded, consumed}) cudaEventDestroy(event);
  return is_right;
}

TEST_F(emulated_streams, catch_each_missing_wait) {
  const auto failures = [](omission bug) {
    return failing_schedules([=] { return pipeline_is_right(bug); });
  };
  EXPECT_EQ(failures(omission::none), 0);
  EXPECT_GT(failures(omission::wait_for_upload), 0);
  EXPECT_GT(failures(omission::wait_for_reader), 0);
  EXPECT_EQ(failures(omission::final_wait), 4);
}

TEST_F(emulated_streams, belong_to_one_device_and_cannot_be_used_once_destroyed) {
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaSetDevice(1);
  EXPECT_EQ(launch_on(stream, 1, 1, store, nullptr, 0, 0), cudaErrorInvalidResourceHandle);
  cudaStreamDestroy(stream);
  EXPECT_DEATH(cudaStreamSynchronize(stream), "does not exist");
}

TEST_F(emulated_streams, say_whether_they_have_finished_without_waiting) {
  const device_ints cell(1);
  const owned_stream stream;
  EXPECT_EQ(cudaStreamQuery(stream), cudaSuccess);
  launch_on(stream, 1, 1, store, cell.get(), 0, 1);
  EXPECT_EQ(cudaStreamQuery(stream), cudaErrorNotReady);
  EXPECT_EQ(activity_so_far().waits, 0);
  cudaStreamSynchronize(stream);
  EXPECT_EQ(cudaStreamQuery(stream), cudaSuccess);
}

TEST_F(emulated_runtime, counts_the_copies_that_cross_the_bus) {
  const device_ints first(std::vector{1, 2});
  const device_ints second(std::vector{3, 4});
  cudaMemcpyAsync(second.get(), first.get(), sizeof(int), cudaMemcpyDefault);
  EXPECT_EQ(second.read(), (std::vector{1, 4}));
  EXPECT_EQ(activity_so_far().copies_to_device, 2);
  EXPECT_EQ(activity_so_far().copies_to_host, 1);
}

TEST_F(emulated_runtime, has_the_multiprocessors_of_an_h100) {
  int count = 0;
  EXPECT_EQ(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0), cudaSuccess);
  EXPECT_EQ(count, 132);
}

TEST_F(emulated_runtime, refuses_a_launch_of_impossible_size) {
  EXPECT_EQ(launch_on(nullptr, 0, 1, store, nullptr, 0, 0), cudaErrorInvalidConfiguration);
  EXPECT_EQ(launch_on(nullptr, 1, 1025, store, nullptr, 0, 0), cudaErrorInvalidConfiguration);
  EXPECT_EQ(launch_on(nullptr, {1, 65536}, 1, store, nullptr, 0, 0), cudaErrorInvalidConfiguration);
}

TEST_F(emulated_runtime, fails_the_chosen_allocation_and_keeps_the_error_until_it_is_read) {
  reset({.failed_allocation = 1});
  const device_ints first(1);
  void* second = nullptr;
  EXPECT_EQ(cudaMalloc(&second, 4), cudaErrorMemoryAllocation);
  const device_ints third(1);
  EXPECT_EQ(cudaGetLastError(), cudaErrorMemoryAllocation);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST_F(emulated_runtime, a_refused_launch_passes_and_a_fault_sticks) {
  reset({.refused_launch = 0, .faulting_launch = 2});
  const device_ints cell(1);
  EXPECT_EQ(store_and_wait(cell.get()), cudaErrorLaunchOutOfResources);
  EXPECT_EQ(store_and_wait(cell.get()), cudaSuccess);
  EXPECT_EQ(launch_on(nullptr, 1, 1, store, cell.get(), 0, 0), cudaSuccess);
  EXPECT_EQ(cudaStreamSynchronize(nullptr), cudaErrorIllegalAddress);
  EXPECT_EQ(cudaGetLastError(), cudaErrorIllegalAddress);
  EXPECT_EQ(cudaGetLastError(), cudaErrorIllegalAddress);
}

TEST_F(emulated_runtime, without_a_driver_leaves_the_device_count_unwritten) {
  reset({.has_driver = false});
  int count = -1, version = -1;
  EXPECT_EQ(cudaGetDeviceCount(&count), cudaErrorInsufficientDriver);
  EXPECT_EQ(count, -1);
  EXPECT_EQ(cudaDriverGetVersion(&version), cudaSuccess);
  EXPECT_EQ(version, 0);
}

TEST_F(emulated_runtime, does_not_survive_a_fork) {
  GTEST_FLAG_SET(death_test_style, "fast");
  int count = 0;
  ASSERT_EQ(cudaGetDeviceCount(&count), cudaSuccess);
  EXPECT_EXIT(_exit(cudaGetDeviceCount(&count)),
              testing::ExitedWithCode(cudaErrorInitializationError), "");
}

__global__ void count_at_barriers(int* output, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    atomicAdd(output, 1);
    __syncthreads();
  }
}

TEST_F(emulated_runtime, serves_several_host_threads_at_once) {
  reset({.order = schedule::shuffled});
  std::vector<std::jthread> callers;
  for (int rounds = 1; rounds <= 4; ++rounds) {
    callers.emplace_back([rounds] {
      cudaSetDevice(rounds % 2);
      for (int i = 0; i < 10; ++i) EXPECT_EQ(run(2, 40, count_at_barriers, rounds)[0], 80 * rounds);
    });
  }
}

}  // namespace
}  // namespace cuda_emulator::test
