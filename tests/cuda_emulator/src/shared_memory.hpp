#pragma once

#include <cstddef>
#include <span>

namespace cuda_emulator {

/// A kernel's `__shared__` variables, which lie among the thread-local variables of its executable
/// or library. No host code runs on this thread during a launch, so the whole segment is borrowed,
/// and put back afterwards.
class shared_memory {
 public:
  explicit shared_memory(const void* kernel);
  shared_memory(const shared_memory&) = delete;
  shared_memory& operator=(const shared_memory&) = delete;
  ~shared_memory();

  /// Keeps a block from relying on zeros, or on what the last block left.
  void fill_with_poison();

 private:
  std::span<std::byte> segment_;
  std::byte* saved_;
};

}  // namespace cuda_emulator
