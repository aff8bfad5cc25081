#pragma once

#include <cstddef>
#include <span>

namespace cuda_emulator {

/// A kernel's `__shared__` variables, which lie among the thread-local variables of its executable
/// or library. No host code runs on this thread during a launch, so the whole segment is borrowed,
/// and put back afterwards. Dynamic shared memory lies apart from them, and ends at a guard page.
class shared_memory {
 public:
  shared_memory(const void* kernel, std::size_t dynamic_bytes);
  shared_memory(const shared_memory&) = delete;
  shared_memory& operator=(const shared_memory&) = delete;
  ~shared_memory();

  /// Keeps a block from relying on zeros, or on what the last block left.
  void fill_with_poison();

  std::span<const std::byte> static_part() const { return variables_; }
  std::span<const std::byte> dynamic_part() const { return dynamic_; }

 private:
  std::span<std::byte> variables_;
  std::span<std::byte> segment_;  ///< The same, or empty if they cannot be borrowed.
  std::span<std::byte> dynamic_;
  std::byte* saved_;
};

}  // namespace cuda_emulator
