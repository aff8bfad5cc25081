#pragma once

// The last step of a tensor whose outputs depend on one another, and its arithmetic.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "base/float_output.hpp"
#include "base/host_device.hpp"

namespace densefold::detail {

enum class finisher : std::uint8_t {
  none,
  /// uint8 planes that alternate OFF and ON become all the OFF ones, then all the ON ones, each
  /// value at most `cutoff`.
  stack_polarities,
  /// Each `bits` arrays of uint8 counts become one of floats: Bina-Rep.
  pack_bits,
  /// Scales a segment's tensor so that its non-zero values have a mean of 0 and a standard
  /// deviation of 1. It starts from values of the type that is `normalized_from` the output's.
  normalize,
};

template <class Out>
using normalized_from = std::conditional_t<std::is_same_v<Out, double>, double, float>;

struct finishing {
  detail::finisher finisher = finisher::none;
  dtype output_type = dtype::uint8;
  std::uint32_t bits = 1;
  std::uint8_t cutoff = UINT8_MAX;
  bool is_sample = false;  ///< `normalize`: the variance has the divisor n - 1.

  /// `pack_bits`: what array `m` of a group is worth. The sum is in float32, oldest first.
  DENSEFOLD_HOST_DEVICE constexpr float bit_value(std::uint32_t m) const {
    return static_cast<float>(std::uint64_t{1} << (bits - 1 - m));
  }
  DENSEFOLD_HOST_DEVICE constexpr float all_bits() const {
    return static_cast<float>(UINT64_MAX >> (64 - bits));
  }
};

/// `pack_bits` for counts that the caller has made, of any type but float16. They come as bytes.
struct pack_operation {
  enum argument : std::size_t { output };

  dtype input_type = dtype::uint8;
  dtype output_type = dtype::float32;
  std::uint64_t planes = 1;  ///< Of the output.
  std::uint64_t plane_size = 0;
  std::uint32_t bits = 1;

  DENSEFOLD_HOST_DEVICE constexpr finishing finish() const {
    return {finisher::pack_bits, output_type, bits};
  }
};

/// Sums over the non-zero values. So that every backend rounds alike, they are added in one order:
/// value i of a *tile* goes to lane i % `lanes`; then a tile's lanes are added, and then the tiles.
struct moments {
  static constexpr unsigned lanes = 256;
  static constexpr unsigned tile_size = 64 * lanes;

  double count;
  double sum;
  double squares;

  DENSEFOLD_HOST_DEVICE static constexpr moments of(double value) {
    return {value != 0 ? 1.0 : 0.0, value, value * value};
  }
  DENSEFOLD_HOST_DEVICE constexpr void operator+=(const moments& more) {
    *this = {count + more.count, sum + more.sum, squares + more.squares};
  }
};

struct normaliser {
  double mean = 0;
  double scale = 0;

  DENSEFOLD_HOST_DEVICE static normaliser from(const moments* tiles, std::uint64_t num_tiles,
                                               bool is_sample) {
    moments all{};
    for (std::uint64_t i = 0; i < num_tiles; ++i) all += tiles[i];
    if (all.count < 2) return {};
    const double mean = all.sum / all.count;
    const double variance = all.squares / all.count - mean * mean;
    // If all values are equal, the variance is only rounding error.
    if (variance <= 1e-12 * mean * mean) return {};
    return {mean, 1 / sqrt(is_sample ? variance * all.count / (all.count - 1) : variance)};
  }

  /// Adding 0 turns a -0 into 0.
  DENSEFOLD_HOST_DEVICE constexpr double operator()(double value) const {
    return (value - mean) * (value != 0 ? scale : 0) + 0.0;
  }
};

}  // namespace densefold::detail
