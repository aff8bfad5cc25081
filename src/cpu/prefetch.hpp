#pragma once

// These are only hints, so `index` may be outside the array.

#include <cstdint>

namespace densefold::detail::cpu {

template <bool IsForWrite = false, class T>
[[gnu::always_inline]] inline void prefetch(const T* array, std::int64_t index) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(array) + index * sizeof(T);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const T*>(address), int{IsForWrite});
}

template <class T>
[[gnu::always_inline]] inline void prefetch_for_write(const T* array, std::int64_t index) {
  prefetch<true>(array, index);
}

}  // namespace densefold::detail::cpu
