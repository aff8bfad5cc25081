/// The memory that the runtime has handed out.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <map>

#include "pager.hpp"

namespace cuda_emulator {

struct allocation {
  cudaMemoryType type;
  int device;
  std::byte* start;
  std::size_t bytes;
  std::size_t serial;  ///< Tells it from a later allocation at the same address.

  bool holds(const void* first, std::size_t count) const {
    const auto offset = static_cast<std::size_t>(static_cast<const std::byte*>(first) - start);
    return count <= bytes - offset;
  }
};

/// Every allocation starts out poisoned, and ends at a guard page (to the byte under
/// AddressSanitizer). Device memory cannot be touched unless the device is running.
class address_space {
 public:
  /// Returns null if the host itself has no room.
  void* allocate(std::size_t bytes, cudaMemoryType type, int device);
  void release(const allocation& memory);

  /// The allocation that `address` lies in or just ends, or null.
  const allocation* find(const void* address) const;

  void set_device_running(bool running);
  pager& pages() { return pages_; }

  std::size_t count() const { return allocations_.size(); }
  std::size_t bytes_on(int device, cudaMemoryType type) const;

 private:
  std::map<const void*, allocation> allocations_;
  std::size_t allocations_made_ = 0;
  pager pages_;
};

/// Whether `word` is, in all likelihood, the address of memory that the process is using.
bool is_address_in_use(std::uintptr_t word);

}  // namespace cuda_emulator
