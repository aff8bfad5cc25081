// The rules of CUDA that host code can break with no error: the default stream, contexts, pools,
// captures, and who may touch managed memory.
#include <unistd.h>

#include <set>
#include <thread>

#include "harness.hpp"

namespace cuda_emulator::test {
namespace {

__global__ void store_one(int* cell) { *cell = 1; }

class emulated_rules : public fixture {
 protected:
  void SetUp() override {
    fixture::SetUp();
    reset({.order = schedule::lazy});
  }

  void TearDown() override {
    for (cudaStream_t each : streams_) cudaStreamDestroy(each);
    fixture::TearDown();
  }

  cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
    EXPECT_EQ(cudaStreamCreateWithFlags(&streams_.emplace_back(), flags), cudaSuccess);
    return streams_.back();
  }

  static int* managed_int() {
    void* cell = nullptr;
    EXPECT_EQ(cudaMallocManaged(&cell, sizeof(int)), cudaSuccess);
    return static_cast<int*>(cell);
  }

  static int read_on(cudaStream_t stream, const int* cell) {
    int value = -1;
    cudaMemcpyAsync(&value, cell, sizeof value, cudaMemcpyDefault, stream);
    EXPECT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
    return value;
  }

 private:
  std::vector<cudaStream_t> streams_;
};

TEST_F(emulated_rules, the_default_stream_and_blocking_streams_wait_for_one_another) {
  for (const unsigned flags : {cudaStreamDefault, cudaStreamNonBlocking}) {
    const int seen = flags == cudaStreamDefault ? 1 : 0;
    const device_ints cells(std::vector{0, 0});
    launch_on(nullptr, 1, 1, store_one, cells.get());
    EXPECT_EQ(read_on(new_stream(flags), cells.get()), seen);
    launch_on(new_stream(flags), 1, 1, store_one, cells.get() + 1);
    EXPECT_EQ(read_on(nullptr, cells.get() + 1), seen);
  }
}

TEST_F(emulated_rules, a_copy_from_pageable_memory_returns_before_it_has_landed) {
  const device_ints cell(std::vector{0});
  int source = 1;
  cudaMemcpy(cell.get(), &source, sizeof source, cudaMemcpyHostToDevice);
  source = 2;
  EXPECT_EQ(read_on(new_stream(), cell.get()), 0);
  EXPECT_EQ(read_on(nullptr, cell.get()), 1);
}

TEST_F(emulated_rules, setting_a_device_makes_its_context_and_asking_does_not) {
  std::jthread([] {
    int device = -1;
    cudaGetDevice(&device);
    cudaSetDevice(1);
    EXPECT_EQ(activity_so_far().contexts, std::set{1});
    cudaSetDevice(device);
    EXPECT_EQ(activity_so_far().contexts, (std::set{0, 1}));
  }).join();
}

TEST_F(emulated_rules, a_free_on_a_stream_waits_for_no_other) {
  const auto read_under_a_free = [&](cudaStream_t reader, cudaStream_t freer) {
    void* cell = nullptr;
    int value = 0;
    cudaMalloc(&cell, sizeof value);
    cudaMemcpyAsync(&value, cell, sizeof value, cudaMemcpyDefault, reader);
    cudaFreeAsync(cell, freer);
    return cudaStreamSynchronize(reader);
  };
  cudaStream_t first = new_stream();
  cudaStream_t second = new_stream();
  EXPECT_EQ(read_under_a_free(first, first), cudaSuccess);
  EXPECT_EQ(activity_so_far().device_waits, 0);
  EXPECT_DEATH(read_under_a_free(first, second), "");
}

TEST_F(emulated_rules, an_allocation_spoils_a_capture_unless_the_thread_is_relaxed) {
  for (const cudaStreamCaptureMode chosen :
       {cudaStreamCaptureModeGlobal, cudaStreamCaptureModeRelaxed}) {
    cudaStream_t captured = new_stream();
    cudaStreamCaptureMode mode = chosen;
    void* memory = nullptr;
    cudaGraph_t graph = nullptr;
    cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal);
    cudaThreadExchangeStreamCaptureMode(&mode);
    cudaMalloc(&memory, 1);
    cudaThreadExchangeStreamCaptureMode(&mode);
    EXPECT_EQ(cudaStreamEndCapture(captured, &graph), chosen == cudaStreamCaptureModeRelaxed
                                                          ? cudaSuccess
                                                          : cudaErrorStreamCaptureInvalidated);
    cudaFree(memory);
    if (graph != nullptr) cudaGraphDestroy(graph);
  }
}

TEST_F(emulated_rules, without_concurrent_access_any_kernel_keeps_the_host_from_managed_memory) {
  reset({.order = schedule::lazy, .can_oversubscribe = false});
  const device_ints unrelated(1);
  int* const managed = managed_int();
  launch_on(nullptr, 1, 1, store_one, unrelated.get());
  EXPECT_DEATH(*static_cast<volatile int*>(managed) = 1, "while a kernel was unfinished");
  cudaDeviceSynchronize();
  *managed = 2;
  EXPECT_EQ(read_on(nullptr, managed), 2);
  cudaFree(managed);
}

TEST_F(emulated_rules, a_forked_child_has_no_managed_memory) {
  int* const managed = managed_int();
  *managed = 1;
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_DEATH(_exit(*static_cast<volatile int*>(managed) - 1), "");
  cudaFree(managed);
}

}  // namespace
}  // namespace cuda_emulator::test
