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

struct deviate_table {
  float values[1 << normal_bits];  ///< Rising, in multiples of 2^-13.
};

/// The normal quantile z solves z'' = z z'^2, from z = 0 and z' = √(2π) at the median. Integrating
/// that takes only arithmetic, so a compiler can do it, for a GPU too.
DENSEFOLD_HOST_DEVICE constexpr deviate_table tabulate_deviates() {
  constexpr int half = 1 << (normal_bits - 1);
  deviate_table table{};
  double z = 0;
  double slope = 2.5066282746310002;
  for (int i = 0; i < half; ++i) {
    // The midpoint method, in shorter steps where the tail is steep.
    const int num_steps = 1 + 256 / (half - i);
    const double step = (i == 0 ? 0.25 : 0.5) / half / num_steps;
    for (int k = 0; k < num_steps; ++k) {
      const double middle_z = z + step / 2 * slope;
      const double middle_slope = slope + step / 2 * z * slope * slope;
      z += step * middle_slope;
      slope += step * middle_z * middle_slope * middle_slope;
    }
    table.values[half + i] = static_cast<float>(static_cast<int>(z * 8192)) / 8192;
    table.values[half - 1 - i] = -table.values[half + i];
  }
  return table;
}

/// The host's copy of that table.
__attribute__((visibility("default"))) std::span<const float> normal_deviates();

}  // namespace densefold::detail
