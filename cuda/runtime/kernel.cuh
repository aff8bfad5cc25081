#pragma once

// Device helpers and `launch`, for every file of kernels.

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>
#include <utility>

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

struct minimum {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return b < a ? b : a;
  }
};

/// The same cell, as the type that CUDA's atomics are declared for.
__device__ inline unsigned long long* as_atomic(std::uint64_t* cell) {
  return reinterpret_cast<unsigned long long*>(cell);
}

// C linkage lets the emulator find this array, whatever namespace it is in.
extern "C" __shared__ __align__(16) std::byte dynamic_shared_bytes[];

/// The memory that `launch_with_shared_memory` gave the block. Uninitialised, and aligned to 16
/// bytes.
__device__ inline std::byte* dynamic_shared_memory() { return dynamic_shared_bytes; }

template <class... Parameters>
cudaFuncAttributes attributes_of(void (*kernel)(Parameters...)) {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel), "ask about a kernel");
  return attributes;
}

/// The most that `launch_with_shared_memory` can give a block of `kernel`: the device's limit, less
/// the kernel's own `__shared__` variables.
template <class... Parameters>
std::uint64_t max_dynamic_shared_bytes(const gpu& device, void (*kernel)(Parameters...)) {
  return less_or_zero(attribute_of(device.device(), cudaDevAttrMaxSharedMemoryPerBlockOptin),
                      attributes_of(kernel).sharedSizeBytes);
}

/// Queues `blocks` blocks on the work stream, each with `shared_bytes` of dynamic shared memory.
template <class... Parameters, class... Arguments>
void launch_with_shared_memory(gpu& device, void (*kernel)(Parameters...), std::uint64_t blocks,
                               std::uint64_t shared_bytes, const Arguments&... arguments) {
  // A kernel must opt in to more than 48 KiB, its own variables included. All host threads share
  // the setting, so each asks for the most, and none can lower it under another's launch.
  if (shared_bytes != 0 &&
      std::cmp_greater(shared_bytes, attributes_of(kernel).maxDynamicSharedSizeBytes)) {
    const auto most = static_cast<int>(max_dynamic_shared_bytes(device, kernel));
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
          "give a kernel more shared memory");
  }
  cudaLaunchConfig_t config{};
  // Too large a count saturates, so that CUDA refuses the launch. If it wrapped, the kernel would
  // silently do only part of the work.
  config.gridDim = dim3(blocks <= INT32_MAX ? static_cast<unsigned>(blocks) : UINT32_MAX);
  config.blockDim = dim3(block_threads);
  config.dynamicSmemBytes = shared_bytes;
  config.stream = device.work().get();
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launch a kernel");
  ++device.costs().launches;
}

/// Queues `blocks` blocks of `block_threads` on the work stream.
template <class... Parameters, class... Arguments>
void launch(gpu& device, void (*kernel)(Parameters...), std::uint64_t blocks,
            const Arguments&... arguments) {
  launch_with_shared_memory(device, kernel, blocks, 0, arguments...);
}

}  // namespace densefold::detail::cuda
