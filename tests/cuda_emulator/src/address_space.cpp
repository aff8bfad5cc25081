#include "address_space.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <span>

#include "cuda_emulator/hooks.hpp"
#include "sanitizers.hpp"

namespace cuda_emulator {
namespace {

constexpr std::size_t alignment = 256;

std::size_t page_bytes() { return static_cast<std::size_t>(getpagesize()); }

std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

/// The pages of an allocation, without the guard page on either side.
std::span<std::byte> pages_of(const allocation& memory) {
  const std::size_t bytes = round_up(memory.bytes, page_bytes());
  return {memory.start + round_up(memory.bytes, alignment) - bytes, bytes};
}

void set_accessible(std::span<std::byte> pages, bool accessible) {
  if (mprotect(pages.data(), pages.size(), accessible ? PROT_READ | PROT_WRITE : PROT_NONE) != 0) {
    fail("the host refused to change the protection of device memory");
  }
}

}  // namespace

void* address_space::allocate(std::size_t bytes, cudaMemoryType type, int device) {
  const std::size_t usable_bytes = round_up(bytes, page_bytes());
  void* mapping =
      mmap(nullptr, usable_bytes + 2 * page_bytes(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;

  const std::span pages(static_cast<std::byte*>(mapping) + page_bytes(), usable_bytes);
  std::byte* start = pages.data() + pages.size() - round_up(bytes, alignment);
  set_accessible(pages, true);
  std::memset(pages.data(), poison, pages.size());
  if (has_asan()) {
    __asan_poison_memory_region(pages.data(), pages.size());
    __asan_unpoison_memory_region(start, bytes);
  }
  if (type == cudaMemoryTypeDevice) set_accessible(pages, false);
  allocations_[start] = {type, device, start, bytes, allocations_made_++};
  if (type == cudaMemoryTypeManaged) {
    // The driver takes managed memory away from a forked child.
    madvise(pages.data(), pages.size(), MADV_DONTFORK);
    pages_.adopt(pages, device);
  }
  if (type == cudaMemoryTypeDevice) pages_.set_plain_bytes(device, bytes_on(device, type));
  return start;
}

void address_space::release(const allocation& memory) {
  const std::span pages = pages_of(memory);
  if (has_asan()) __asan_unpoison_memory_region(pages.data(), pages.size());
  if (memory.type == cudaMemoryTypeManaged) pages_.forget(pages);
  munmap(pages.data() - page_bytes(), pages.size() + 2 * page_bytes());
  const int device = memory.device;
  allocations_.erase(memory.start);
  pages_.set_plain_bytes(device, bytes_on(device, cudaMemoryTypeDevice));
}

const allocation* address_space::find(const void* address) const {
  const auto after = allocations_.upper_bound(address);
  if (after == allocations_.begin()) return nullptr;
  const allocation& memory = std::prev(after)->second;
  return address <= memory.start + memory.bytes ? &memory : nullptr;
}

void address_space::set_device_running(bool running) {
  pages_.set_device_running(running);
  for (const auto& [start, memory] : allocations_) {
    if (memory.type == cudaMemoryTypeDevice) set_accessible(pages_of(memory), running);
  }
}

std::size_t address_space::bytes_on(int device, cudaMemoryType type) const {
  std::size_t bytes = 0;
  for (const auto& [start, memory] : allocations_) {
    if (memory.type == type && memory.device == device) bytes += memory.bytes;
  }
  return bytes;
}

bool is_address_in_use(std::uintptr_t word) {
  // Heaps and stacks lie high. Lower down are ordinary integers, and the sanitizers' shadows.
  constexpr std::uintptr_t lowest_address = std::uintptr_t{1} << 46;
  if (word < lowest_address) return false;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  void* page = reinterpret_cast<void*>(word - word % page_bytes());
  unsigned char resident = 0;
  return mincore(page, 1, &resident) == 0 && (resident & 1) != 0;
}

}  // namespace cuda_emulator
