#include "cuda/bitmap/staging.hpp"

#include <algorithm>

#include "cuda/runtime/memory.hpp"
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

const std::uint64_t* word_staging::read(buffers parts) {
  std::uint64_t* const words = prepare(parts);
  if (is_usable_in_place(parts)) return words;
  // Kernels ignore the padding, but a checker would see them read it uninitialised.
  if (std::ranges::any_of(parts, is_ragged))
    device_.work().zero(words, words_in(parts) * word_bytes);
  std::uint64_t* next = words;
  for (const buffer& part : parts) {
    if (is_resident(part.memory) && part.size_bytes != 0) {
      device_.work().copy(next, part.data, part.size_bytes);
    } else {
      device_.upload(next, part.data, part.size_bytes);
    }
    next += words_in(part);
  }
  return words;
}

std::uint64_t* word_staging::prepare(buffers parts) {
  if (is_usable_in_place(parts)) return parts[0].as<std::uint64_t>().data();
  return scratch_.reserve<std::uint64_t>(words_in(parts), device_);
}

void word_staging::deliver(buffers parts, const std::uint64_t* words) {
  if (is_usable_in_place(parts)) return;
  for (const buffer& part : parts) {
    if (is_resident(part.memory) && part.size_bytes != 0) {
      device_.work().copy(part.data, words, part.size_bytes);
    } else {
      device_.download(part.data, words, part.size_bytes);
    }
    words += words_in(part);
  }
}

}  // namespace densefold::detail::cuda
