#pragma once

// Random numbers from a counter. A number depends only on a key and on its place in the sequence,
// so any thread of any backend can make any of them, and all get the same bits.

#include <cstdint>
#include <span>

#include "base/host_device.hpp"

namespace densefold::detail {

/// Number `counter` of the sequence that `key` names. This is SplitMix64 (Steele, Lea and Flood,
/// 2014), started at `key`.
DENSEFOLD_HOST_DEVICE constexpr std::uint64_t random_bits(std::uint64_t key,
                                                          std::uint64_t counter) {
  std::uint64_t bits = key + (counter + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

/// A number in [0, `bound`), from the highest of the random `bits`.
DENSEFOLD_HOST_DEVICE constexpr std::uint64_t random_below(std::uint64_t bits,
                                                           std::uint64_t bound) {
  __extension__ const auto product = static_cast<unsigned __int128>(bits) * bound;
  return static_cast<std::uint64_t>(product >> 64);
}

/// A normal deviate is one of 2^`normal_bits` equally likely values. The farthest is 3.67.
inline constexpr unsigned normal_bits = 12;

/// Those values, rising. They are multiples of 2^-13, which is too coarse for one library's erfc to
/// give other values than another's.
__attribute__((visibility("default"))) std::span<const float> normal_deviates();

}  // namespace densefold::detail
