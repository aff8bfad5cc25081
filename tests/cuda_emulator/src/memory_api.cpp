// The runtime's functions for memory.
#include <cuda_runtime_api.h>

#include <cstring>

#include "cuda_emulator/hooks.hpp"
#include "machine.hpp"

using namespace cuda_emulator;

namespace {

cudaError_t allocate(void** result, std::size_t bytes, cudaMemoryType type) {
  return runtime_call([&](machine& gpu) {
    const int device = this_host_thread().device;
    const bool fits = bytes <= gpu.config.device_bytes &&
                      gpu.memory.bytes_on(device) <= gpu.config.device_bytes - bytes;
    if (type == cudaMemoryTypeManaged) ++gpu.seen.managed_allocations;
    if (gpu.allocation_fails() || (type != cudaMemoryTypeHost && !fits)) {
      return cudaErrorMemoryAllocation;
    }
    if (bytes == 0) {
      *result = nullptr;
      return type == cudaMemoryTypeManaged ? cudaErrorInvalidValue : cudaSuccess;
    }
    *result = gpu.memory.allocate(bytes, type, device);
    return *result != nullptr ? cudaSuccess : cudaErrorMemoryAllocation;
  });
}

cudaError_t release(void* start, bool pinned) {
  return releasing_call([&](machine& gpu) {
    if (start == nullptr) return;
    const allocation* memory = gpu.memory.find(start);
    if (memory == nullptr || memory->start != start) fail("freed memory that is not allocated");
    if ((memory->type == cudaMemoryTypeHost) != pinned) fail("freed memory with the wrong call");
    gpu.wait_for_everything();
    gpu.memory.release(*memory);
  });
}

/// One side of a copy.
struct extent {
  extent(const machine& gpu, const void* start, std::size_t bytes) {
    const allocation* memory = gpu.memory.find(start);
    if (memory == nullptr) return;
    in_bounds = memory->holds(start, bytes);
    on_device = memory->type != cudaMemoryTypeHost;
  }

  bool in_bounds = true;
  bool on_device = false;
};

}  // namespace

cudaError_t cudaMalloc(void** result, std::size_t bytes) {
  return allocate(result, bytes, cudaMemoryTypeDevice);
}

cudaError_t cudaMallocHost(void** result, std::size_t bytes) {
  return allocate(result, bytes, cudaMemoryTypeHost);
}

cudaError_t cudaMallocManaged(void** result, std::size_t bytes, unsigned /*flags*/) {
  return allocate(result, bytes, cudaMemoryTypeManaged);
}

cudaError_t cudaFree(void* start) { return release(start, false); }

cudaError_t cudaFreeHost(void* start) { return release(start, true); }

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  return runtime_call([&](machine& gpu) {
    const allocation* memory = gpu.memory.find(address);
    *attributes = {};
    attributes->type = memory != nullptr ? memory->type : cudaMemoryTypeUnregistered;
    attributes->device = memory != nullptr ? memory->device : cudaInvalidDeviceId;
    return cudaSuccess;
  });
}

cudaError_t cudaMemsetAsync(void* start, int value, std::size_t bytes, cudaStream_t stream) {
  return runtime_call([&](machine& gpu) {
    if (bytes == 0) return cudaSuccess;
    const extent target(gpu, start, bytes);
    if (!target.in_bounds || !target.on_device) return cudaErrorInvalidValue;
    gpu.enqueue(gpu.resolve(stream), [=] { std::memset(start, value, bytes); });
    return cudaSuccess;
  });
}

// A copy from or to pageable memory is deferred too: CUDA may finish it at once, but need not.
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return runtime_call([&](machine& gpu) {
    if (kind != cudaMemcpyDefault) fail("only cudaMemcpyDefault is modelled");
    if (bytes == 0) return cudaSuccess;
    const extent target(gpu, to, bytes);
    const extent source(gpu, from, bytes);
    if (!target.in_bounds || !source.in_bounds) return cudaErrorInvalidValue;
    if (target.on_device && !source.on_device) gpu.seen.bytes_to_device += bytes;
    if (source.on_device && !target.on_device) gpu.seen.bytes_to_host += bytes;
    gpu.enqueue(gpu.resolve(stream), [=] { std::memcpy(to, from, bytes); });
    return cudaSuccess;
  });
}
