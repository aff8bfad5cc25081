#include "cpu/events/count_cells.hpp"

#include <cstring>

#include "core/event_math.hpp"
#include "core/visit_dtype.hpp"
#include "cpu/events/scatter.hpp"

namespace densefold::detail::cpu {

void count_cells::open(band_state& mine, std::size_t slice_index) const {
  mine.for_each_strip(job_.op.cells(), [&](std::size_t first, std::size_t size) {
    std::memset(job_.strip(slice_index, first, size).data, 0, size * size_of(job_.op.output_type));
  });
}

void count_cells::add(band_state&, std::size_t slice_index, const staged_events& events) const {
  const output_strip frame = job_.strip(slice_index, 0, job_.op.cells());
  visit_dtype(frame.type, [&]<class Count>(Count) {
    const std::span counts(static_cast<Count*>(frame.data), frame.size);
    scatter(counts, events, [](Count& count, std::size_t) {
      if (count < static_cast<Count>(max_count<Count>)) [[likely]] {
        ++count;
      }
      return true;
    });
  });
}

void count_cells::close(band_state&, std::size_t) const {}

}  // namespace densefold::detail::cpu
