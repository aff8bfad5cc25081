#pragma once

#include <algorithm>
#include <cstdint>

namespace densefold::detail {

/// Bounds on some times: from `earliest_us` to `latest_us`, both included. `{}` is empty.
struct time_bounds {
  std::int64_t earliest_us = INT64_MAX;
  std::int64_t latest_us = INT64_MIN;

  bool overlaps(const time_bounds& other) const {
    return std::max(earliest_us, other.earliest_us) <= std::min(latest_us, other.latest_us);
  }

  void include(const time_bounds& more) {
    earliest_us = std::min(earliest_us, more.earliest_us);
    latest_us = std::max(latest_us, more.latest_us);
  }
};

}  // namespace densefold::detail
