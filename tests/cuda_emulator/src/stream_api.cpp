// The runtime's functions for streams and events.
#include <cuda_runtime_api.h>

#include "cuda_emulator/hooks.hpp"
#include "machine.hpp"

using namespace cuda_emulator;

namespace {

bool is_in_current_capture(const machine& gpu, const CUevent_st& event) {
  return gpu.capture && event.captured && event.captured->capture == gpu.capture->number;
}

/// An event that was recorded in a capture marks no real work, even after the capture has ended.
void require_real(machine& gpu, const CUevent_st& event) {
  if (is_in_current_capture(gpu, event)) gpu.spoil_capture(cudaErrorCapturedEvent);
  if (event.captured) throw refusal{cudaErrorCapturedEvent};
}

}  // namespace

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return runtime_call([&](machine& gpu) {
    if (gpu.allocation_fails()) return cudaErrorMemoryAllocation;
    *stream = gpu.streams.create(this_host_thread().device(), flags == cudaStreamNonBlocking
                                                                  ? stream_kind::non_blocking
                                                                  : stream_kind::blocking);
    ++gpu.live_handles;
    return cudaSuccess;
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return releasing_call([&](machine& gpu) {
    CUstream_st& queue = gpu.resolve(stream);
    if (gpu.is_capturing(queue)) fail("a stream is destroyed while it is being captured");
    gpu.streams.destroy(queue);
    --gpu.live_handles;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return runtime_call([&](machine& gpu) {
    CUstream_st& queue = gpu.use(stream);
    gpu.require_not_captured(queue);
    gpu.require_no_capture();
    ++gpu.seen.waits;
    return gpu.wait_for(queue.end());
  });
}

// Asking runs no work, so a loop that polls a stream or an event would never end.
cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return runtime_call([&](machine& gpu) {
    CUstream_st& queue = gpu.use(stream);
    gpu.require_not_captured(queue);
    gpu.require_no_capture();
    gpu.streams.catch_up();
    return queue.pending.empty() ? cudaSuccess : cudaErrorNotReady;
  });
}

cudaError_t cudaDeviceSynchronize() {
  return runtime_call([&](machine& gpu) {
    if (gpu.capture) gpu.spoil_capture();
    ++gpu.seen.waits;
    ++gpu.seen.device_waits;
    gpu.wait_for_everything();
    return gpu.sticky_error;
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return runtime_call([&](machine& gpu) {
    CUstream_st& queue = gpu.use(stream);
    if (event->captured && is_in_current_capture(gpu, *event)) {
      if (queue.kind == stream_kind::legacy) gpu.spoil_capture(cudaErrorStreamCaptureImplicit);
      gpu.capture->follow(queue, *event->captured);
      return cudaSuccess;
    }
    if (gpu.is_capturing(queue)) gpu.spoil_capture(cudaErrorStreamCaptureIsolation);
    require_real(gpu, *event);
    queue.pending.push_back({nullptr, event->recorded, true});
    return cudaSuccess;
  });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* argument) {
  return runtime_call([&](machine& gpu) {
    gpu.enqueue(gpu.use(stream), [=] { function(argument); });
    return cudaSuccess;
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return runtime_call([&](machine& gpu) {
    if (gpu.allocation_fails()) return cudaErrorMemoryAllocation;
    *event = new CUevent_st{this_host_thread().device(), {}};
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
    require_real(gpu, *event);
    gpu.require_no_capture();
    ++gpu.seen.waits;
    return gpu.wait_for(event->recorded);
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return runtime_call([&](machine& gpu) {
    require_real(gpu, *event);
    gpu.require_no_capture();
    gpu.streams.catch_up();
    return event->recorded.reached() ? cudaSuccess : cudaErrorNotReady;
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return runtime_call([&](machine& gpu) {
    CUstream_st& queue = gpu.use(stream);
    if (queue.device != event->device) return cudaErrorInvalidResourceHandle;
    *event = {queue.device, queue.end()};
    if (gpu.is_capturing(queue)) event->captured = gpu.capture->end_of(queue);
    return cudaSuccess;
  });
}
