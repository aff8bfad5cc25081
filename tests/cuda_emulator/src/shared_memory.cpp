#include "shared_memory.hpp"

#include <link.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "cuda_emulator/hooks.hpp"

namespace cuda_emulator {
namespace {

struct search {
  const void* kernel;
  std::span<std::byte> segment;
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
  const bool has_runtime = contains(*module, reinterpret_cast<const void*>(&std::malloc));
  if (has_runtime || module->dlpi_tls_data == nullptr) return 1;
  for (const auto& part : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
    if (part.p_type != PT_TLS) continue;
    wanted.segment = {static_cast<std::byte*>(module->dlpi_tls_data), part.p_memsz};
  }
  return 1;
}

std::span<std::byte> thread_local_segment(const void* kernel) {
  search wanted{kernel, {}};
  dl_iterate_phdr(visit_module, &wanted);
  return wanted.segment;
}

/// One grid runs at a time. Under AddressSanitizer, a new buffer for each, or a `memmove`, would
/// take longer than most kernels.
std::byte* room_to_save(std::size_t bytes) {
  static auto* const room = new std::vector<std::byte>;
  if (room->size() < bytes) room->resize(bytes);
  return room->data();
}

}  // namespace

shared_memory::shared_memory(const void* kernel)
    : segment_(thread_local_segment(kernel)), saved_(room_to_save(segment_.size())) {
  if (!segment_.empty()) std::memcpy(saved_, segment_.data(), segment_.size());
}

shared_memory::~shared_memory() {
  if (!segment_.empty()) std::memcpy(segment_.data(), saved_, segment_.size());
}

void shared_memory::fill_with_poison() {
  std::fill_n(segment_.data(), segment_.size(), std::byte{poison});
}

}  // namespace cuda_emulator
