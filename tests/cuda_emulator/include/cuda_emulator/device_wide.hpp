/// What the stand-ins for Thrust's and CUB's device-wide algorithms share. Each is one launch of
/// one thread.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstring>
#include <type_traits>

namespace cuda_emulator {

/// Like the real libraries, this returns and clears any error that an earlier call left behind.
template <class... parameters>
cudaError_t launch_algorithm(cudaStream_t stream, void (*kernel)(parameters...),
                             std::type_identity_t<parameters>... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = config.blockDim = dim3(1);
  config.stream = stream;
  cudaLaunchKernelEx(&config, kernel, arguments...);
  return cudaGetLastError();
}

/// The temporary storage of an algorithm of CUB.
struct scratch_memory {
  void* start;
  std::size_t bytes;

  /// Call it before and after the work, so that any array that overlaps the storage is spoiled.
  void spoil() const { std::memset(start, poison, bytes); }
};

/// CUB's convention: with no storage, only says how much is needed.
template <class... parameters>
cudaError_t launch_with_scratch(void* storage, std::size_t& storage_bytes, std::size_t needed_bytes,
                                cudaStream_t stream, void (*kernel)(scratch_memory, parameters...),
                                std::type_identity_t<parameters>... arguments) {
  if (storage == nullptr) {
    storage_bytes = needed_bytes;
    return cudaGetLastError();
  }
  if (storage_bytes < needed_bytes) return cudaErrorInvalidValue;
  // This fails unless all of the storage lies in one allocation on the device.
  if (cudaMemsetAsync(storage, poison, needed_bytes, stream) != cudaSuccess) {
    return cudaGetLastError();
  }
  return launch_algorithm(stream, kernel, {storage, needed_bytes}, arguments...);
}

}  // namespace cuda_emulator
