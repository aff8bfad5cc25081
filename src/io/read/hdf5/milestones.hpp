#pragma once

#include <cstdint>
#include <vector>

#include "io/read/hdf5/layout.hpp"

namespace densefold::detail {

/// What a file's own index says of a row. Times include the layout's offset.
struct milestone {
  std::uint64_t row;
  std::int64_t latest_before_us;  ///< No event before the row is later.
  std::int64_t reached_us;        ///< The event in the row is no earlier.
};

struct file_milestones {
  /// By row, some thousands of rows apart.
  std::vector<milestone> all;
  /// By how much an event may be earlier than one before it.
  std::int64_t max_backstep_us = 0;
};

/// From `ms_to_idx`, `ms_map_idx` or Prophesee's `indexes`. There are none if the file has no such
/// index, or one that does not fit its times.
file_milestones read_milestones(const hdf5_layout& layout);

}  // namespace densefold::detail
