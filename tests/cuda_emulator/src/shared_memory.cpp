#include "shared_memory.hpp"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "cuda_emulator/hooks.hpp"
#include "sanitizers.hpp"

// What the stand-in <cuda_runtime.h> makes of a kernel's `extern __shared__` array.
extern "C" {
alignas(16) thread_local std::byte (*cuda_emulator_dynamic_shared)[] = nullptr;
}

namespace cuda_emulator {
namespace {

struct search {
  const void* kernel;
  std::span<std::byte> segment = {};
  bool has_runtime = false;
};

bool contains(const dl_phdr_info& module, const void* code) {
  const auto offset = reinterpret_cast<std::uintptr_t>(code) - module.dlpi_addr;
  return std::ranges::any_of(std::span(module.dlpi_phdr, module.dlpi_phnum), [&](const auto& part) {
    return part.p_type == PT_LOAD && offset - part.p_vaddr < part.p_memsz;
  });
}

int visit_module(dl_phdr_info* module, std::size_t /*size*/, void* argument) {
  auto& wanted = *static_cast<search*>(argument);
  if (!contains(*module, wanted.kernel)) return 0;
  // A C library or sanitizer that is linked statically uses the segment while kernels run.
  wanted.has_runtime = contains(*module, reinterpret_cast<const void*>(&std::malloc));
  if (module->dlpi_tls_data == nullptr) return 1;
  for (const auto& part : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
    if (part.p_type != PT_TLS) continue;
    wanted.segment = {static_cast<std::byte*>(module->dlpi_tls_data), part.p_memsz};
  }
  return 1;
}

constexpr std::size_t dynamic_capacity = std::size_t{1} << 20;
constexpr std::size_t dynamic_alignment = 16;

/// Room for any block's dynamic shared memory, with a guard page after it.
std::span<std::byte> dynamic_room() {
  static std::byte* const start = [] {
    void* mapping = mmap(nullptr, dynamic_capacity + getpagesize(), PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED || mprotect(mapping, dynamic_capacity, PROT_READ | PROT_WRITE) != 0) {
      fail("the host has no room for dynamic shared memory");
    }
    if (has_asan()) __asan_poison_memory_region(mapping, dynamic_capacity);
    return static_cast<std::byte*>(mapping);
  }();
  return {start, dynamic_capacity};
}

/// As close to the guard page as the alignment allows.
std::span<std::byte> place_dynamic(std::size_t bytes) {
  if (bytes > dynamic_capacity) fail("that much shared memory is not modelled");
  const std::size_t offset = (dynamic_capacity - bytes) / dynamic_alignment * dynamic_alignment;
  return dynamic_room().subspan(offset, bytes);
}

/// One grid runs at a time. Under AddressSanitizer, a new buffer for each, or a `memmove`, would
/// take longer than most kernels.
std::byte* room_to_save(std::size_t bytes) {
  static auto* const room = new std::vector<std::byte>;
  if (room->size() < bytes) room->resize(bytes);
  return room->data();
}

}  // namespace

shared_memory::shared_memory(const void* kernel, std::size_t dynamic_bytes)
    : dynamic_(place_dynamic(dynamic_bytes)) {
  search wanted{kernel};
  dl_iterate_phdr(visit_module, &wanted);
  variables_ = wanted.segment;
  if (!wanted.has_runtime) segment_ = variables_;
  saved_ = room_to_save(segment_.size());
  if (!segment_.empty()) std::memcpy(saved_, segment_.data(), segment_.size());
  if (has_asan()) __asan_unpoison_memory_region(dynamic_.data(), dynamic_.size());
}

shared_memory::~shared_memory() {
  if (has_asan()) __asan_poison_memory_region(dynamic_.data(), dynamic_.size());
  if (!segment_.empty()) std::memcpy(segment_.data(), saved_, segment_.size());
}

void shared_memory::fill_with_poison() {
  std::fill_n(segment_.data(), segment_.size(), std::byte{poison});
  std::memset(dynamic_.data(), poison, dynamic_.size());
  // The pointer is thread-local too, so it has just been overwritten.
  cuda_emulator_dynamic_shared = reinterpret_cast<std::byte(*)[]>(dynamic_.data());
}

}  // namespace cuda_emulator
