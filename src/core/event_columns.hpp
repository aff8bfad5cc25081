#pragma once

#include <cstddef>
#include <cstdint>

namespace densefold::detail {

/// Where decoded events go.
struct event_columns {
  std::int64_t* t = nullptr;
  std::uint16_t* x = nullptr;
  std::uint16_t* y = nullptr;
  std::int8_t* p = nullptr;

  event_columns from(std::size_t first) const {
    return {t + first, x + first, y + first, p + first};
  }
};

}  // namespace densefold::detail
