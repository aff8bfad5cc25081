#include "cuda/bitmap/staging.hpp"

#include <algorithm>

#include "cuda/runtime/memory.hpp"
#include "cuda/runtime/paging.hpp"
#include "cuda/runtime/sizes.hpp"

namespace densefold::detail::cuda {
namespace {

constexpr std::uint64_t word_bytes = sizeof(std::uint64_t);

std::uint64_t words_in(const buffer& part) { return divide_up(part.size_bytes, word_bytes); }

std::uint64_t words_in(buffers parts) {
  std::uint64_t words = 0;
  for (const buffer& part : parts) words += words_in(part);
  return words;
}

bool is_ragged(const buffer& part) { return part.size_bytes % word_bytes != 0; }

bool is_usable_in_place(buffers parts) {
  return parts.size() == 1 && is_resident(parts[0].memory) && !is_ragged(parts[0]) &&
         reinterpret_cast<std::uintptr_t>(parts[0].data) % word_bytes == 0;
}

}  // namespace

void word_staging::arrange(arrangement& memory) {
  words_ = is_usable_in_place(parts_) ? parts_[0].as<std::uint64_t>().data()
                                      : memory.take<std::uint64_t>(words_in(parts_));
}

const std::uint64_t* word_staging::read() const {
  if (is_usable_in_place(parts_)) return prepare();
  // Kernels ignore the padding, but a checker would see them read it uninitialised.
  if (std::ranges::any_of(parts_, is_ragged)) {
    device_.work().zero(words_, words_in(parts_) * word_bytes);
  }
  std::uint64_t* next = words_;
  for (const buffer& part : parts_) {
    if (is_resident(part.memory) && part.size_bytes != 0) {
      device_.work().copy(next, part.data, part.size_bytes);
    } else {
      device_.upload(next, part.data, part.size_bytes);
    }
    next += words_in(part);
  }
  return words_;
}

std::uint64_t* word_staging::prepare() const {
  if (device_.is_in_managed_mode() && is_usable_in_place(parts_) &&
      parts_[0].memory == memory_kind::managed) {
    prefetch_to_device(parts_[0], device_.device(), device_.work());
  }
  return words_;
}

void word_staging::deliver() const {
  if (is_usable_in_place(parts_)) return;
  const std::uint64_t* next = words_;
  for (const buffer& part : parts_) {
    if (is_resident(part.memory) && part.size_bytes != 0) {
      device_.work().copy(part.data, next, part.size_bytes);
    } else {
      device_.download(part.data, next, part.size_bytes);
    }
    next += words_in(part);
  }
}

}  // namespace densefold::detail::cuda
