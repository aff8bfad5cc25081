// The runtime's functions for streams and events.
#include <cuda_runtime_api.h>

#include "machine.hpp"

using namespace cuda_emulator;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  return runtime_call([&](machine& gpu) {
    if (gpu.allocation_fails()) return cudaErrorMemoryAllocation;
    *stream = gpu.streams.create(this_host_thread().device);
    ++gpu.live_handles;
    return cudaSuccess;
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return releasing_call([&](machine& gpu) {
    gpu.streams.destroy(gpu.resolve(stream));
    --gpu.live_handles;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return runtime_call([&](machine& gpu) {
    ++gpu.seen.waits;
    return gpu.wait_for(gpu.resolve(stream).end());
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return runtime_call([&](machine& gpu) {
    gpu.resolve(stream).pending.push_back({nullptr, event->recorded});
    return cudaSuccess;
  });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* argument) {
  return runtime_call([&](machine& gpu) {
    gpu.enqueue(gpu.resolve(stream), [=] { function(argument); });
    return cudaSuccess;
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return runtime_call([&](machine& gpu) {
    if (gpu.allocation_fails()) return cudaErrorMemoryAllocation;
    *event = new CUevent_st{this_host_thread().device, {}};
    ++gpu.live_handles;
    return cudaSuccess;
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return releasing_call([&](machine& gpu) {
    delete event;
    --gpu.live_handles;
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return runtime_call([&](machine& gpu) {
    ++gpu.seen.waits;
    return gpu.wait_for(event->recorded);
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return runtime_call([&](machine& gpu) {
    CUstream_st& queue = gpu.resolve(stream);
    if (queue.device != event->device) return cudaErrorInvalidResourceHandle;
    event->recorded = queue.end();
    return cudaSuccess;
  });
}
