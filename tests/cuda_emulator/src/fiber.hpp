/// A stack of its own for each CUDA thread, so that it can stop at a barrier.
#pragma once

#include <cstddef>
#include <memory>

namespace cuda_emulator {

class fiber {
 public:
  /// `entry` starts at the first `resume`, and must never return.
  explicit fiber(void (*entry)());
  fiber(const fiber&) = delete;
  fiber& operator=(const fiber&) = delete;
  ~fiber();

  /// Runs the fiber until it suspends itself. To ThreadSanitizer each fiber is a thread, and
  /// switching orders nothing.
  void resume();

  /// Returns from `resume`. Called on the fiber.
  void suspend();

 private:
  struct registers;

  static void start();

  void (*entry_)();
  std::byte* mapping_;
  std::byte* stack_;
  std::size_t stack_bytes_;
  std::unique_ptr<registers> own_;
  std::unique_ptr<registers> caller_;
  const void* caller_stack_ = nullptr;
  std::size_t caller_stack_bytes_ = 0;
  void* own_tsan_ = nullptr;
  void* caller_tsan_ = nullptr;
};

}  // namespace cuda_emulator
