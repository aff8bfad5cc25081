#include "cuda/runtime/stream.hpp"

#include "cuda/runtime/driver.hpp"
#include "cuda/runtime/status.hpp"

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

void marker::wait() const { check(cudaEventSynchronize(get()), "finish the queued work"); }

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

void stream::wait() const { check(cudaStreamSynchronize(handle_), "finish the queued work"); }

void stream::drain() const noexcept { dismiss(cudaStreamSynchronize(handle_)); }

}  // namespace densefold::detail::cuda
