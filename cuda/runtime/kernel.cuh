#pragma once

// Device helpers and `launch`, for every file of kernels.

#include <cuda_runtime.h>

#include <cstdint>

#include "base/host_device.hpp"
#include "cuda/runtime/driver.hpp"
#include "cuda/runtime/gpu.hpp"
#include "cuda/runtime/sizes.hpp"

namespace densefold::detail::cuda {

inline constexpr unsigned all_lanes = ~0U;

__device__ inline unsigned lane_index() { return threadIdx.x % warp_lanes; }

/// The thread's index in the whole grid, for blocks of `block_threads`.
__device__ inline std::uint64_t thread_index() {
  return std::uint64_t{blockIdx.x} * block_threads + threadIdx.x;
}

__device__ inline unsigned lowest_lane(unsigned lanes) {
  return __ffs(static_cast<int>(lanes)) - 1;
}

struct sum {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

struct maximum {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a < b ? b : a;
  }
};

/// The same cell, as the type that CUDA's atomics are declared for.
__device__ inline unsigned long long* as_atomic(std::uint64_t* cell) {
  return reinterpret_cast<unsigned long long*>(cell);
}

/// Queues `blocks` blocks on the work stream.
template <unsigned Threads = block_threads, class... Parameters, class... Arguments>
void launch(gpu& device, void (*kernel)(Parameters...), std::uint64_t blocks,
            const Arguments&... arguments) {
  cudaLaunchConfig_t config{};
  // Too large a count saturates, so that CUDA refuses the launch. If it wrapped, the kernel would
  // silently do only part of the work.
  config.gridDim = dim3(blocks <= INT32_MAX ? static_cast<unsigned>(blocks) : UINT32_MAX);
  config.blockDim = dim3(Threads);
  config.stream = device.work().get();
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launch a kernel");
  ++device.costs().launches;
}

}  // namespace densefold::detail::cuda
