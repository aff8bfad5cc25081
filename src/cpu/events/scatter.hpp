#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/events/staged.hpp"

namespace densefold::detail::cpu {

/// It is only a hint, so `index` may be outside the array.
template <class T>
void prefetch_for_write(const T* array, std::int64_t index) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(array) + index * sizeof(T);
  __builtin_prefetch(reinterpret_cast<const T*>(address), 1);  // NOLINT(performance-no-int-to-ptr)
}

/// Calls `update(cell, i)` for each event i, until one returns false. Returns how many did not.
///
/// In a large plane nearly every event is on a line that has left the second cache, and the
/// processor does not by itself look far enough ahead to keep the third one busy.
template <class Cell, class Update>
std::size_t scatter(std::span<Cell> plane, const staged_events& events, Update update) {
  constexpr std::size_t cached_bytes = 1 << 20;
  constexpr std::size_t lead = 96;
  const std::size_t size = events.size;
  const auto cell_of = [first = plane.data(), cells = events.cells](std::size_t i) {
    return first + (cells[i] & ~negative_flag);
  };

  std::size_t i = 0;
  if (plane.size_bytes() > cached_bytes) {
    for (std::size_t ahead = 0; ahead < std::min(lead, size); ++ahead) {
      __builtin_prefetch(cell_of(ahead), 1, 2);
    }
#pragma GCC unroll 4
    for (; i + lead < size; ++i) {
      __builtin_prefetch(cell_of(i + lead), 1, 2);
      if (!update(*cell_of(i), i)) return i;
    }
  }
#pragma GCC unroll 4
  for (; i < size; ++i) {
    if (!update(*cell_of(i), i)) return i;
  }
  return size;
}

}  // namespace densefold::detail::cpu
