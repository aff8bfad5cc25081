#include "cpu/events/count_cells.hpp"

#include <cstring>

#include "core/event_math.hpp"
#include "core/visit_dtype.hpp"

namespace densefold::detail::cpu {

void count_cells::open(band_state& mine, std::size_t slice_index) const {
  mine.for_each_strip(job_.op.cells(), [&](std::size_t first, std::size_t size) {
    std::memset(job_.strip(slice_index, first, size).data, 0, size * size_of(job_.op.output_type));
  });
}

void count_cells::add(band_state&, std::size_t slice_index, const staged_events& events) const {
  const output_strip frame = job_.strip(slice_index, 0, job_.op.cells());
  visit_dtype(frame.type,
              [frame, cells = std::span(events.cells, events.size)]<class Count>(Count) {
                auto* counts = static_cast<Count*>(frame.data);
#pragma GCC unroll 4
                for (const std::int32_t cell : cells) {
                  Count& count = counts[cell];
                  if (count < static_cast<Count>(max_count<Count>)) [[likely]] {
                    ++count;
                  }
                }
              });
}

void count_cells::close(band_state&, std::size_t) const {}

}  // namespace densefold::detail::cpu
