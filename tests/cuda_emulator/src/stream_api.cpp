// The runtime's functions for streams, events and captures.
#include <cuda_runtime_api.h>

#include <utility>

#include "cuda_emulator/hooks.hpp"
#include "machine.hpp"

using namespace cuda_emulator;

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
    gpu.streams.destroy(gpu.resolve(stream));
    --gpu.live_handles;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return runtime_call([&](machine& gpu) {
    CUstream_st& queue = gpu.use(stream);
    if (gpu.is_capturing(queue)) gpu.spoil_capture();
    gpu.require_no_capture();
    ++gpu.seen.waits;
    return gpu.wait_for(queue.end());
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
    if (gpu.is_capturing(queue)) gpu.spoil_capture(cudaErrorStreamCaptureIsolation);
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
    gpu.require_no_capture();
    ++gpu.seen.waits;
    return gpu.wait_for(event->recorded);
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return runtime_call([&](machine& gpu) {
    gpu.require_no_capture();
    gpu.streams.catch_up();
    return event->recorded.reached() ? cudaSuccess : cudaErrorNotReady;
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return runtime_call([&](machine& gpu) {
    CUstream_st& queue = gpu.use(stream);
    if (queue.device != event->device) return cudaErrorInvalidResourceHandle;
    event->recorded = queue.end();
    return cudaSuccess;
  });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return runtime_call([&](machine& gpu) {
    if (gpu.capture || mode != cudaStreamCaptureModeGlobal) fail("that capture is not modelled");
    gpu.capture = {&gpu.resolve(stream)};
    return cudaSuccess;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return runtime_call([&](machine& gpu) {
    if (!gpu.capture || !gpu.is_capturing(gpu.resolve(stream))) return cudaErrorIllegalState;
    *graph = nullptr;
    const bool is_spoiled = gpu.capture->is_spoiled;
    gpu.capture.reset();
    return is_spoiled ? cudaErrorStreamCaptureInvalidated : cudaSuccess;
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t /*graph*/) { return cudaSuccess; }

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return runtime_call([&](machine& gpu) {
    const CUstream_st& queue = gpu.resolve(stream);
    if (gpu.capture && queue.kind == stream_kind::legacy && queue.waits_for(*gpu.capture->stream)) {
      return cudaErrorStreamCaptureImplicit;
    }
    *status = gpu.is_capturing(queue) ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
    return cudaSuccess;
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return releasing_call([&](machine&) { std::swap(*mode, this_host_thread().capture_mode); });
}
