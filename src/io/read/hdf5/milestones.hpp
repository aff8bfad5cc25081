#pragma once

#include <cstdint>
#include <vector>

#include "io/read/hdf5/layout.hpp"

namespace densefold::detail {

/// An entry of a file's own time index. Times include the layout's offset.
struct index_entry {
  std::uint64_t row;
  std::int64_t latest_before_us;  ///< No event before the row is later.
  std::int64_t reached_us;        ///< The event in the row is no earlier.
};

struct stored_index {
  /// Sorted by row, and at least 8192 rows apart.
  std::vector<index_entry> all;
  /// By how much an event may be earlier than one before it.
  std::int64_t max_backstep_us = 0;
};

/// From `ms_to_idx`, `ms_map_idx` or Prophesee's `indexes`. There are none if the file has no such
/// index, or one that does not fit its times.
stored_index read_stored_index(const hdf5_layout& layout);

}  // namespace densefold::detail
