#pragma once

#include <cstdint>

#include "core/backends.hpp"
#include "cuda/runtime/stream.hpp"

namespace densefold::detail::cuda {

/// What the engines share: a device, its streams, and the account of what a call costs.
/// The device is current whenever this is used.
class gpu {
 public:
  gpu(backend_settings settings, int device);

  int device() const { return device_; }
  call_costs& costs() { return costs_; }

  /// The most events that one round of kernels takes. Scratch is in proportion to it.
  std::uint64_t chunk_events() const { return chunk_events_; }

  /// For kernels and nearly all copies: the caller's stream, if there is one.
  const stream& work() const { return work_; }
  /// For events on their way up while `work` is busy with earlier ones.
  const stream& uploads() const { return uploads_; }

  /// Counted copies. Host memory must stay as it is until the stream has been waited for.
  void upload(void* to, const void* from, std::uint64_t size_bytes) {
    upload(to, from, size_bytes, work_);
  }
  void upload(void* to, const void* from, std::uint64_t size_bytes, const stream& on);
  void download(void* to, const void* from, std::uint64_t size_bytes);

  /// Tells scratch when to start its count again.
  void start_operation() { ++operation_number_; }
  std::uint64_t operation_number() const { return operation_number_; }

 private:
  int device_;
  call_costs& costs_;
  std::uint64_t chunk_events_;
  stream work_;
  stream uploads_;
  std::uint64_t operation_number_ = 0;
};

/// Device working memory that only grows, so that warm calls allocate nothing.
class device_scratch {
 public:
  /// Uninitialised, aligned to 256, and valid until a larger `reserve`. Counted in the costs.
  template <class T>
  T* reserve(std::uint64_t count, gpu& owner) {
    return static_cast<T*>(reserve_bytes(count * sizeof(T), owner));
  }

 private:
  void* reserve_bytes(std::uint64_t size_bytes, gpu& owner);

  storage storage_;
  std::uint64_t counted_in_operation_ = 0;
  std::uint64_t counted_bytes_ = 0;
};

}  // namespace densefold::detail::cuda
