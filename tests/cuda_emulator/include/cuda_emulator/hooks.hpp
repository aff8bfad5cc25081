/// The calls by which the stand-in headers reach the emulator.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

namespace cuda_emulator {

inline constexpr unsigned warp_size = 32;

/// Fills memory whose contents CUDA leaves undefined.
inline constexpr unsigned char poison = 0xA5;

/// Reports behaviour that is undefined on a GPU, and aborts.
[[noreturn]] void fail(const char* reason);

/// Queues `thread_body` to run once for every thread of the grid. `kernel` is the address of the
/// kernel's code, and `argument_words` are searched for pointers that the device cannot follow.
cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel,
                   std::span<const std::uintptr_t> argument_words,
                   std::function<void()> thread_body);

/// The rest may be called only by a running kernel.

unsigned lane_index();

/// Counts an atomic operation, unless `cell` is in shared memory.
void count_atomic(const void* cell);

/// Waits for the whole block, which must arrive from the same source `line`. Returns whether every
/// thread `agrees`.
bool block_barrier(unsigned line, bool agrees = true);

/// Waits for the whole warp.
void warp_barrier();

/// Waits for the lanes in `mask`, and returns the value that each gave, indexed by lane. Like the
/// instructions that it models, it does not order memory accesses.
const std::uint64_t* warp_exchange(unsigned mask, std::uint64_t value);

}  // namespace cuda_emulator
