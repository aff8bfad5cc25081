#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "densefold/events/transform.hpp"

namespace densefold::detail {

/// `events::find_hot_pixels`, from each pixel's count over a span.
inline std::vector<events::pixel> hot_pixels_in(std::span<const std::uint32_t> counts,
                                                std::int32_t width, std::int64_t span_us,
                                                double max_rate_hz) {
  // One event has no rate, however short the span.
  const double limit = std::max(max_rate_hz * static_cast<double>(span_us) * 1e-6, 1.0);
  std::vector<events::pixel> hot;
  for (std::int32_t i = 0; i < std::ssize(counts); ++i) {
    if (counts[i] > limit) hot.push_back({i % width, i / width});
  }
  return hot;
}

}  // namespace densefold::detail
