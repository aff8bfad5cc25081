#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "cuda/runtime/block_cache.hpp"
#include "cuda/runtime/device_pool.hpp"
#include "dispatch/backends.hpp"

namespace densefold::detail::cuda {

/// Where a context's memory comes from. What it gives may be used on any stream at once, and may
/// outlive it. The device must be current.
class allocator {
 public:
  /// Keeps at most `max_idle_bytes` each of pinned and of managed memory for reuse.
  allocator(backend_settings settings, int device, std::uint64_t max_idle_bytes);

  /// Memory for the caller, which is released without a wait. Throws `limit_error` if there is
  /// none.
  storage allocate(std::uint64_t size_bytes, memory_kind memory);

  /// Device memory for the context to keep, or nothing if there is none. It does not come from the
  /// pool, where what is released would linger beyond the budget.
  std::optional<storage> try_allocate_scratch(std::uint64_t size_bytes);

 private:
  std::optional<storage> try_allocate_result(std::uint64_t size_bytes);
  std::optional<storage> try_callers_allocator(std::uint64_t size_bytes);

  const context_options& options_;
  call_costs& costs_;
  int device_;
  std::shared_ptr<device_pool> pool_;  ///< Made no sooner than it is needed.
  block_cache pinned_;
  block_cache managed_;
};

}  // namespace densefold::detail::cuda
