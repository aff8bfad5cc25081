#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "densefold/events/transform.hpp"

namespace densefold::detail {

/// The result of `events::find_hot_pixels`, given each pixel's count of events over `span_us`.
inline std::vector<events::pixel> hot_pixels_in(std::span<const std::uint32_t> counts,
                                                std::int32_t width, std::int64_t span_us,
                                                double max_rate_hz) {
  // A pixel with only one event is never hot, however short the span.
  const double limit = std::max(max_rate_hz * static_cast<double>(span_us) * 1e-6, 1.0);
  std::vector<events::pixel> hot;
  for (std::int32_t i = 0; i < std::ssize(counts); ++i) {
    if (counts[i] > limit) hot.push_back({i % width, i / width});
  }
  return hot;
}

}  // namespace densefold::detail
