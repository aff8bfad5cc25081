#include "fiber.hpp"

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "cuda_emulator/hooks.hpp"
#include "sanitizers.hpp"

namespace cuda_emulator {

#if defined(__x86_64__) && !defined(CUDA_EMULATOR_PORTABLE_FIBERS)

// swapcontext makes a system call for the signal mask, which costs ten times the rest of a barrier.
extern "C" [[gnu::visibility("hidden")]] void cuda_emulator_switch_stacks(void** save, void* load);
asm(R"(
  .pushsection .text
cuda_emulator_switch_stacks:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  pop %rax
  jmp *%rax
  .popsection
)");

struct fiber::registers {
  void prepare(std::byte* stack, std::size_t bytes, void (*entry)()) {
    constexpr int saved_registers = 6;
    // The slot above the entry stands for its return address, and aligns the stack as a call would.
    void** entry_slot = reinterpret_cast<void**>(stack + bytes) - 2;
    *entry_slot = reinterpret_cast<void*>(entry);
    stack_pointer = static_cast<void*>(entry_slot - saved_registers);
  }
  void switch_to(registers& next) {
    cuda_emulator_switch_stacks(&stack_pointer, next.stack_pointer);
  }

  void* stack_pointer = nullptr;
};

#else

struct fiber::registers {
  void prepare(std::byte* stack, std::size_t bytes, void (*entry)()) {
    getcontext(&context);
    context.uc_stack.ss_sp = stack;
    context.uc_stack.ss_size = bytes;
    makecontext(&context, entry, 0);
  }
  void switch_to(registers& next) { swapcontext(&context, &next.context); }

  ucontext_t context{};
};

#endif

namespace {

constexpr std::size_t mapping_bytes = 256 << 10;
constexpr unsigned tsan_no_sync = 1;

fiber* resuming = nullptr;

/// Stacks of one size would all have their tops in the same few cache sets.
std::size_t next_stagger() {
  static std::size_t created = 0;
  return created++ % 64 * 64;
}

}  // namespace

fiber::fiber(void (*entry)())
    : entry_(entry), own_(std::make_unique<registers>()), caller_(std::make_unique<registers>()) {
  void* mapping = mmap(nullptr, mapping_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (mapping == MAP_FAILED) fail("the host has no memory for a thread's stack");
  const auto guard_bytes = static_cast<std::size_t>(getpagesize());
  mprotect(mapping, guard_bytes, PROT_NONE);
  mapping_ = static_cast<std::byte*>(mapping);
  stack_ = mapping_ + guard_bytes;
  stack_bytes_ = mapping_bytes - guard_bytes - next_stagger();
  own_->prepare(stack_, stack_bytes_, start);
  if (has_tsan()) own_tsan_ = __tsan_create_fiber(0);
}

fiber::~fiber() {
  if (has_tsan()) __tsan_destroy_fiber(own_tsan_);
  munmap(mapping_, mapping_bytes);
}

void fiber::start() {
  fiber& self = *resuming;
  if (has_asan()) {
    __sanitizer_finish_switch_fiber(nullptr, &self.caller_stack_, &self.caller_stack_bytes_);
  }
  self.entry_();
}

void fiber::resume() {
  resuming = this;
  registers& from = *caller_;
  registers& to = *own_;
  void* fake_stack = nullptr;
  if (has_asan()) __sanitizer_start_switch_fiber(&fake_stack, stack_, stack_bytes_);
  if (has_tsan()) {
    caller_tsan_ = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(own_tsan_, tsan_no_sync);
  }
  from.switch_to(to);
  if (has_asan()) __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
}

void fiber::suspend() {
  registers& from = *own_;
  registers& to = *caller_;
  void* fake_stack = nullptr;
  if (has_asan()) __sanitizer_start_switch_fiber(&fake_stack, caller_stack_, caller_stack_bytes_);
  if (has_tsan()) __tsan_switch_to_fiber(caller_tsan_, tsan_no_sync);
  from.switch_to(to);
  if (has_asan()) __sanitizer_finish_switch_fiber(fake_stack, &caller_stack_, &caller_stack_bytes_);
}

}  // namespace cuda_emulator
