#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "densefold/events/table.hpp"

namespace densefold::test {

/// Events as (t, x, y, p), which GoogleTest can compare and print.
using event_rows = std::vector<std::array<std::int64_t, 4>>;

inline event_rows rows_of(const events::table& events) {
  event_rows rows;
  for (std::size_t i = 0; i < events.size(); ++i) {
    rows.push_back({events.t.at(i), events.x.at(i), events.y.at(i), events.p.at(i)});
  }
  return rows;
}

}  // namespace densefold::test
