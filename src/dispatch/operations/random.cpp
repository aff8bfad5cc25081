#include "dispatch/operations/random.hpp"

#include <array>
#include <cmath>
#include <numbers>

#include "dispatch/operations/event_math.hpp"

namespace densefold::detail {

std::span<const float> normal_deviates() {
  static const auto deviates = [] {
    constexpr int steps_in_one = 1 << 13;
    std::array<float, 1 << normal_bits> values{};
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto is_below = [&](int steps) {
        const double share = std::erfc(-(steps + 0.5) / steps_in_one / std::numbers::sqrt2) / 2;
        return share * values.size() < static_cast<double>(i) + 0.5;
      };
      values[i] = static_cast<float>(first_not(-4 * steps_in_one, 4 * steps_in_one, is_below)) /
                  steps_in_one;
    }
    return values;
  }();
  return deviates;
}

}  // namespace densefold::detail
