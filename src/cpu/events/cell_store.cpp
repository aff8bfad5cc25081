#include "cpu/events/cell_store.hpp"

#include <algorithm>

#include "cpu/events/stage_kernels.hpp"

namespace densefold::detail::cpu {

void cell_store::add_own(band_state& mine, std::size_t slice_index, const piece& from,
                         std::size_t begin, std::size_t end) const {
  block_array cells;
  block_array times;
  for (; begin < end; begin += block_events) {
    staged_events block = from.subrange(begin, std::min(begin + block_events, end));
    if (from.has_dropped || !mine.is_everything()) {
      const std::size_t size = select_band(block, mine, cells, needs_times() ? &times : nullptr);
      block = {cells.values, times.values, size, block.base_us};
    }
    add(mine, slice_index, block);
  }
}

}  // namespace densefold::detail::cpu
