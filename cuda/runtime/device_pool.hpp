#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "cuda/runtime/stream.hpp"
#include "densefold/memory.hpp"
#include "densefold/report.hpp"

namespace densefold::detail::cuda {

/// A device's stream-ordered memory pool, shared by all contexts. Allocating and releasing wait for
/// no work. Released memory is reused only after all that was then queued on the device, since we
/// cannot know which streams read it, or whether those still exist.
///
/// Storage keeps the pool alive, and may be released on any thread.
class device_pool : public std::enable_shared_from_this<device_pool> {
 public:
  /// The device must be current for every call.
  static std::shared_ptr<device_pool> of(int device);
  /// Null if nobody is using the device's pool.
  static std::shared_ptr<device_pool> find(int device);

  explicit device_pool(int device);
  ~device_pool();

  /// Any stream may use it at once. Nothing if memory has run out.
  std::optional<storage> try_allocate(std::uint64_t size_bytes, call_costs& costs);

  /// Waits for the memory that has been released, and gives all that is idle back to the device.
  void trim(call_costs& costs);

 private:
  struct pool_deleter {
    void operator()(cudaMemPool_t handle) const noexcept;
  };

  static void release(mutable_bytes_view bytes, std::int64_t tag) noexcept;
  void queue_frees();

  int device_;
  std::unique_ptr<CUmemPoolHandle_st, pool_deleter> pool_;
  stream allocations_;  ///< Always idle, so that an allocation waits for nothing.
  stream frees_;

  std::mutex lock_;
  marker last_use_;
  /// Released, but not queued yet: CUDA cannot mark a device while a graph is being captured.
  std::vector<void*> released_;
};

}  // namespace densefold::detail::cuda
