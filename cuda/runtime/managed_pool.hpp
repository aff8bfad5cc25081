#pragma once

#include <cstdint>
#include <memory>

#include "densefold/memory.hpp"

namespace densefold::detail::cuda {

/// Managed memory that is kept for reuse when it is released, since CUDA's own allocation is slow
/// and its release waits for the whole device. Storage may outlive the pool, and be released on
/// any thread.
class managed_pool {
 public:
  /// Keeps at most `max_idle_bytes` that nobody is using.
  managed_pool(int device, std::uint64_t max_idle_bytes);
  managed_pool(const managed_pool&) = delete;
  managed_pool& operator=(const managed_pool&) = delete;
  ~managed_pool();

  /// The device must be current.
  storage allocate(std::uint64_t size_bytes);

 private:
  class shelf;
  struct loan;

  int device_;
  std::shared_ptr<shelf> shelf_;
};

}  // namespace densefold::detail::cuda
