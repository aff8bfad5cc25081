#pragma once

// For code that a device may run. There nvcc compiles libstdc++'s std::countr_zero to a constant,
// without a warning, so the lint keeps <bit> out of such code.

#include <bit>
#include <cstdint>

#include "core/host_device.hpp"

namespace densefold::detail {

DENSEFOLD_HOST_DEVICE constexpr std::uint32_t count_ones(std::uint32_t bits) {
#ifdef __CUDA_ARCH__
  if (!__builtin_is_constant_evaluated()) return __popc(bits);
#endif
  return std::popcount(bits);
}

/// The index of the lowest one. `bits` is not 0.
DENSEFOLD_HOST_DEVICE constexpr std::uint32_t lowest_one(std::uint32_t bits) {
#ifdef __CUDA_ARCH__
  if (!__builtin_is_constant_evaluated()) return __ffs(static_cast<int>(bits)) - 1;
#endif
  return std::countr_zero(bits);
}

}  // namespace densefold::detail
