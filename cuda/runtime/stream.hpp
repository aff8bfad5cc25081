#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <memory>

#include "densefold/context.hpp"

namespace densefold::detail::cuda {

struct handle_deleter {
  void operator()(cudaStream_t handle) const noexcept;
  void operator()(cudaEvent_t handle) const noexcept;
};

/// A CUDA event: a point in a stream that another stream, or the host, can wait for. It has another
/// name here because "event" means a camera's event.
class marker {
 public:
  marker();

  cudaEvent_t get() const { return event_.get(); }

  /// Moves the point to after all that is queued on the current device, on any stream, ours or not.
  /// With a driver older than 12.5 that blocks.
  void mark_whole_device() const;

  /// These two refer to where the point was last marked.
  void wait() const;
  bool is_reached() const;

 private:
  std::unique_ptr<CUevent_st, handle_deleter> event_;
};

/// A stream of the current device. Only `wait` and `drain` block.
class stream {
 public:
  /// A new one, which does not synchronise with the default stream.
  stream();
  explicit stream(cudaStream_t borrowed) : handle_(borrowed) {}

  cudaStream_t get() const { return handle_; }

  void copy(void* to, const void* from, std::uint64_t size_bytes) const;
  void fill(void* start, std::uint64_t size_bytes, std::uint8_t value) const;
  void zero(void* start, std::uint64_t size_bytes) const { fill(start, size_bytes, 0); }

  /// Moves `point` to after the work queued so far.
  void mark(const marker& point) const;
  /// Holds later work until `point`, as last marked, is reached.
  void follow(const marker& point) const;

  /// Throws `argument_error` if work on this stream would go into a graph, where it cannot be
  /// waited for. The capture is left as it was.
  void require_not_capturing() const;
  bool is_capturing() const;

  void wait() const;
  /// Waits, and ignores any error.
  void drain() const noexcept;

 private:
  cudaStream_t handle_ = nullptr;
  std::unique_ptr<CUstream_st, handle_deleter> owned_;
};

/// The stream whose work a context's calls come after: the one in its options, or the default one.
stream callers_stream(const context_options& options);

}  // namespace densefold::detail::cuda
