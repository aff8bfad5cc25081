// What stands between a launch and its grid: checks of size and arguments, and injected failures.
#include <cstdint>
#include <utility>

#include "cuda_emulator/hooks.hpp"
#include "grid.hpp"
#include "machine.hpp"

namespace cuda_emulator {
namespace {

bool is_valid_size(dim3 blocks, dim3 threads) {
  const auto within = [](std::uint64_t count, std::uint64_t most) {
    return count >= 1 && count <= most;
  };
  return within(blocks.x, INT32_MAX) && within(blocks.y, UINT16_MAX) &&
         within(blocks.z, UINT16_MAX) &&
         within(std::uint64_t{threads.x} * threads.y * threads.z, max_block_threads);
}

void require_reachable(const machine& gpu, std::uintptr_t word, int device) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const allocation* memory = gpu.memory.find(reinterpret_cast<const void*>(word));
  if (memory == nullptr) {
    if (is_address_in_use(word)) fail("a kernel was given a pointer to pageable host memory");
  } else if (memory->type == cudaMemoryTypeDevice && memory->device != device) {
    fail("a kernel was given a pointer to another device's memory");
  }
}

}  // namespace

cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel,
                   std::span<const std::uintptr_t> argument_words,
                   std::function<void()> thread_body) {
  return runtime_call([&](machine& gpu) {
    if (config.dynamicSmemBytes != 0) fail("dynamic shared memory is not modelled");
    if (!is_valid_size(config.gridDim, config.blockDim)) return cudaErrorInvalidConfiguration;
    CUstream_st& stream = gpu.resolve(config.stream);
    if (stream.device != this_host_thread().device) return cudaErrorInvalidResourceHandle;
    for (const std::uintptr_t word : argument_words) require_reachable(gpu, word, stream.device);

    const std::size_t number = gpu.seen.launches++;
    gpu.seen.blocks += std::size_t{config.gridDim.x} * config.gridDim.y * config.gridDim.z;
    if (number == gpu.config.refused_launch) return cudaErrorLaunchOutOfResources;
    if (number == gpu.config.faulting_launch) {
      gpu.enqueue(stream, [&gpu] { gpu.sticky_error = cudaErrorIllegalAddress; });
      return cudaSuccess;
    }
    grid work{config.gridDim, config.blockDim, kernel, std::move(thread_body)};
    gpu.enqueue(stream,
                [&gpu, work = std::move(work)] { run_grid(work, gpu.config.order, gpu.random); });
    return cudaSuccess;
  });
}

}  // namespace cuda_emulator
