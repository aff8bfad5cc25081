/// Runs a kernel: one block at a time, each thread on a fiber.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <random>

#include "cuda_emulator/control.hpp"

namespace cuda_emulator {

inline constexpr unsigned max_block_threads = 1024;

struct grid {
  dim3 blocks;
  dim3 threads;
  std::size_t dynamic_bytes;  ///< Of shared memory, for each block.
  const void* kernel;
  std::function<void()> thread_body;
};

/// Returns the number of atomics outside shared memory. Not reentrant: the caller holds the
/// machine's lock.
std::size_t run_grid(const grid& work, schedule order, std::minstd_rand& random);

}  // namespace cuda_emulator
