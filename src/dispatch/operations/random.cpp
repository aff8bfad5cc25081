#include "dispatch/operations/random.hpp"

#include <array>
#include <cmath>
#include <numbers>

#include "dispatch/operations/event_math.hpp"

namespace densefold::detail {

std::span<const std::int16_t> normal_quantiles() {
  static const auto quantiles = [] {
    std::array<std::int16_t, 1 << normal_bits> values{};
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double share = (static_cast<double>(i) + 0.5) / values.size();
      values[i] = static_cast<std::int16_t>(first_not<int>(INT16_MIN, INT16_MAX, [&](int value) {
        const double upper_edge = std::ldexp(value + 0.5, -int{normal_shift});
        return std::erfc(-upper_edge / std::numbers::sqrt2) / 2 < share;
      }));
    }
    return values;
  }();
  return quantiles;
}

std::span<const float> normal_deviates() {
  static const auto deviates = [] {
    std::array<float, 1 << normal_bits> values{};
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = normal_quantiles()[i] / 8192.0F;
    return values;
  }();
  return deviates;
}

}  // namespace densefold::detail
