#include "support/allocation_counter.hpp"

#include <atomic>
#include <cerrno>
#include <cstddef>

namespace {
std::atomic<std::uint64_t> heap_allocations = 0;

void count_one() { heap_allocations.fetch_add(1, std::memory_order_relaxed); }
}  // namespace

#pragma GCC visibility push(default)
extern "C" {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
void __sanitizer_malloc_hook(const volatile void*, std::size_t) { count_one(); }
#if defined(__SANITIZE_THREAD__)
// ThreadSanitizer does not call the hook for this one, so the linker sends it here.
int __real_posix_memalign(void** result, std::size_t alignment, std::size_t size);
int __wrap_posix_memalign(void** result, std::size_t alignment, std::size_t size) {
  return count_one(), __real_posix_memalign(result, alignment, size);
}
#endif
#else
void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);
void* __libc_realloc(void* old, std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);

void* malloc(std::size_t size) noexcept { return count_one(), __libc_malloc(size); }
void* calloc(std::size_t count, std::size_t size) noexcept {
  return count_one(), __libc_calloc(count, size);
}
void* realloc(void* old, std::size_t size) noexcept {
  return count_one(), __libc_realloc(old, size);
}
void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return count_one(), __libc_memalign(alignment, size);
}
int posix_memalign(void** result, std::size_t alignment, std::size_t size) noexcept {
  *result = aligned_alloc(alignment, size);
  return *result != nullptr ? 0 : ENOMEM;
}
#endif
}
#pragma GCC visibility pop

namespace densefold::test {

std::uint64_t count_heap_allocations(const std::function<void()>& action) {
  const std::uint64_t before = heap_allocations;
  action();
  return heap_allocations - before;
}

}  // namespace densefold::test
