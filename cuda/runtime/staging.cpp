#include "cuda/runtime/staging.hpp"

#include "cuda/runtime/memory.hpp"

namespace densefold::detail::cuda {

staged_buffers::staged_buffers(gpu& device, buffers originals)
    : device_(device), originals_(originals) {
  for (std::size_t i = 0; i < originals.size(); ++i) resident_.at(i) = originals[i];
}

void staged_buffers::arrange(arrangement& memory) {
  for (std::size_t i = 0; i < originals_.size(); ++i) {
    const buffer& original = originals_[i];
    if (!is_resident(original.memory)) {
      resident_[i].data = memory.take<std::byte>(original.size_bytes);
    } else if (original.memory == memory_kind::managed && device_.is_in_managed_mode()) {
      memory.set_aside(original.size_bytes);
    }
  }
}

buffers staged_buffers::upload(bool fills_outputs) const {
  for (std::size_t i = 0; i < originals_.size(); ++i) {
    const buffer& original = originals_[i];
    if (original.size_bytes == 0) continue;
    if (original.memory == memory_kind::managed && device_.is_in_managed_mode()) {
      prefetch_to_device(original, device_.device(), device_.work());
    } else if (!is_resident(original.memory) && (!original.is_output || fills_outputs)) {
      device_.upload(resident_[i].data, original.data, original.size_bytes);
    }
  }
  return buffers(resident_).first(originals_.size());
}

void staged_buffers::download() const {
  for (std::size_t i = 0; i < originals_.size(); ++i) download(i, originals_[i].size_bytes);
}

void staged_buffers::download(std::size_t index, std::uint64_t size_bytes) const {
  const buffer& original = originals_[index];
  if (!original.is_output || is_resident(original.memory)) return;
  device_.download(original.data, resident_[index].data, size_bytes);
}

}  // namespace densefold::detail::cuda
