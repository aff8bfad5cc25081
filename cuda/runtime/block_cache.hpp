#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "densefold/memory.hpp"

namespace densefold::detail::cuda {

/// Pinned or managed memory that is kept for reuse when it is released, since CUDA's own allocation
/// is slow and its release waits for the whole device. A block is reused only after all that was
/// queued on the device at its release. Storage may outlive the cache, and be released on any
/// thread.
class block_cache {
 public:
  /// Keeps at most `max_idle_bytes` that nobody is using.
  block_cache(int device, memory_kind memory, std::uint64_t max_idle_bytes);
  block_cache(const block_cache&) = delete;
  block_cache& operator=(const block_cache&) = delete;
  ~block_cache();

  /// Nothing if memory has run out. The device must be current.
  std::optional<storage> try_allocate(std::uint64_t size_bytes);

 private:
  class shelf;
  struct loan;

  int device_;
  memory_kind memory_;
  std::uint64_t max_idle_bytes_;
  std::shared_ptr<shelf> shelf_;
};

}  // namespace densefold::detail::cuda
