// What a DLPack producer does with its stream, for test_emulated_cuda.py to call through ctypes.

#include <cuda_runtime_api.h>

#include <cstddef>

#include "cuda_emulator/control.hpp"

#pragma GCC visibility push(default)
extern "C" {

/// Queues a copy on a new stream. The lazy schedule runs it only if something waits for it.
cudaStream_t queue_copy(void* to, const void* from, std::size_t size_bytes) {
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaMemcpyAsync(to, from, size_bytes, cudaMemcpyDefault, stream);
  return stream;
}

cudaError_t make_wait(cudaStream_t consumer, cudaStream_t producer) {
  cudaEvent_t event = nullptr;
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  cudaEventRecord(event, producer);
  const cudaError_t status = cudaStreamWaitEvent(consumer, event);
  cudaEventDestroy(event);
  return status;
}

std::size_t live_objects() { return cuda_emulator::live_objects(); }
}
#pragma GCC visibility pop
