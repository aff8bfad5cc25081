#pragma once

#include <cstdint>

#include "base/bit_words.hpp"
#include "base/host_device.hpp"

namespace densefold::detail::cuda {

inline constexpr unsigned warp_lanes = 32;
inline constexpr unsigned block_threads = 256;

DENSEFOLD_HOST_DEVICE constexpr std::uint64_t divide_up(std::uint64_t count, std::uint64_t unit) {
  return (count + unit - 1) / unit;
}

constexpr std::uint64_t less_or_zero(std::uint64_t amount, std::uint64_t taken) {
  return amount > taken ? amount - taken : 0;
}

}  // namespace densefold::detail::cuda
