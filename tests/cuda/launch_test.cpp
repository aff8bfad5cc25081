// Launches with dynamic shared memory, with a kernel that only the emulator compiles.

#include <gtest/gtest.h>

#include "cuda/runtime/kernel.cuh"
#include "cuda_emulator/control.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

namespace backend = detail::cuda;

/// Each block counts its threads in the last word of its shared memory.
__global__ void count_in_last_word(std::uint64_t shared_bytes, unsigned* total) {
  unsigned* const word =
      reinterpret_cast<unsigned*>(backend::dynamic_shared_memory() + shared_bytes) - 1;
  if (threadIdx.x == 0) *word = 0;
  __syncthreads();
  atomicAdd(word, 1);
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(total, *word);
}

TEST(gpu_launch, takes_as_much_shared_memory_as_the_kernels_own_variables_leave) {
  constexpr std::uint64_t kib = 1024;
  cuda_emulator::reset({.shared_bytes = 64 * kib, .static_shared_bytes = kib});
  backend::start_device(0);
  const context_options options;
  call_costs costs;
  backend::gpu device({options, costs, {}}, 0);
  storage pinned = device.allocate(sizeof(unsigned), memory_kind::pinned);
  auto* const total = reinterpret_cast<unsigned*>(pinned.bytes().data);
  const auto threads_counted = [&](std::uint64_t shared_bytes) {
    *total = 0;
    backend::launch_with_shared_memory(device, count_in_last_word, 2, shared_bytes, shared_bytes,
                                       total);
    device.wait_for_work();
    return *total;
  };
  EXPECT_EQ(backend::max_dynamic_shared_bytes(device, count_in_last_word), 63 * kib);
  for (const std::uint64_t shared_bytes : {std::uint64_t{4}, 47 * kib, 48 * kib, 63 * kib, kib}) {
    EXPECT_EQ(threads_counted(shared_bytes), 2 * backend::block_threads) << shared_bytes;
  }
  EXPECT_TRUE(fails_with<backend_error>({"cannot launch"}, [&] { threads_counted(63 * kib + 4); }));
  EXPECT_EQ(costs.launches, 5);
}

}  // namespace
}  // namespace densefold::test
