#include "cuda/runtime/stream.hpp"

#include "base/errors.hpp"
#include "cuda/runtime/driver.hpp"

namespace densefold::detail::cuda {

void handle_deleter::operator()(cudaStream_t handle) const noexcept {
  if (!is_forked()) dismiss(cudaStreamDestroy(handle));
}

void handle_deleter::operator()(cudaEvent_t handle) const noexcept {
  if (!is_forked()) dismiss(cudaEventDestroy(handle));
}

marker::marker() {
  cudaEvent_t handle = nullptr;
  check(cudaEventCreateWithFlags(&handle, cudaEventDisableTiming), "create an event");
  event_.reset(handle);
}

void marker::mark_whole_device() const {
  const auto record = driver().record_context_event;
  CUcontext current = nullptr;
  driver().get_current_context(&current);
  if (record != nullptr && current != nullptr && record(current, get()) == CUDA_SUCCESS) return;
  // After this, the point has been reached wherever it was.
  check(cudaDeviceSynchronize(), "finish the device's work");
}

void marker::wait() const { check(cudaEventSynchronize(get()), "finish the queued work"); }

bool marker::is_reached() const {
  const cudaError_t status = cudaEventQuery(get());
  dismiss(status);
  return status == cudaSuccess;
}

stream::stream() {
  check(cudaStreamCreateWithFlags(&handle_, cudaStreamNonBlocking), "create a stream");
  owned_.reset(handle_);
}

void stream::copy(void* to, const void* from, std::uint64_t size_bytes) const {
  check(cudaMemcpyAsync(to, from, size_bytes, cudaMemcpyDefault, handle_), "copy memory");
}

void stream::fill(void* start, std::uint64_t size_bytes, std::uint8_t value) const {
  if (size_bytes != 0) check(cudaMemsetAsync(start, value, size_bytes, handle_), "fill memory");
}

void stream::mark(const marker& point) const {
  check(cudaEventRecord(point.get(), handle_), "record an event on the stream");
}

void stream::follow(const marker& point) const {
  check(cudaStreamWaitEvent(handle_, point.get()), "make a stream wait");
}

bool stream::is_capturing() const {
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  const cudaError_t status = cudaStreamIsCapturing(handle_, &capture);
  // The default stream returns this while a stream that it waits for is being captured.
  if (status == cudaErrorStreamCaptureImplicit) {
    dismiss(status);
    return true;
  }
  check(status, "use the stream");
  return capture != cudaStreamCaptureStatusNone;
}

void stream::require_not_capturing() const {
  if (!is_capturing()) return;
  fail<argument_error>(
      "cuda: the stream that this call follows is being captured into a graph. This call waits "
      "or allocates, and so cannot be captured; make it before the capture begins, or use "
      "enqueue_into with a shape that follows from the options");
}

void stream::wait() const { check(cudaStreamSynchronize(handle_), "finish the queued work"); }

void stream::drain() const noexcept { dismiss(cudaStreamSynchronize(handle_)); }

stream callers_stream(const context_options& options) {
  return stream(static_cast<cudaStream_t>(options.cuda_stream.value_or(cudaStreamLegacy)));
}

}  // namespace densefold::detail::cuda
