#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <memory>

namespace densefold::detail::cuda {

struct handle_deleter {
  void operator()(cudaStream_t handle) const noexcept;
  void operator()(cudaEvent_t handle) const noexcept;
};

/// A point in a stream that another stream, or the host, can wait for.
class marker {
 public:
  marker();

  cudaEvent_t get() const { return event_.get(); }

  /// Blocks until the point, as last marked, is reached.
  void wait() const;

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

  void wait() const;
  /// Waits, and ignores any error.
  void drain() const noexcept;

 private:
  cudaStream_t handle_ = nullptr;
  std::unique_ptr<CUstream_st, handle_deleter> owned_;
};

}  // namespace densefold::detail::cuda
