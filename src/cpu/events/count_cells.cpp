#include "cpu/events/count_cells.hpp"

#include <cstring>

#include "base/types.hpp"
#include "cpu/events/scatter.hpp"
#include "dispatch/operations/event_math.hpp"

namespace densefold::detail::cpu {
namespace {

/// Returns false if the count is at its greatest.
template <class Count>
bool count_up(Count& count) {
  if (count >= static_cast<Count>(max_count<Count>)) [[unlikely]]
    return false;
  ++count;
  return true;
}

/// Adds to the fraction what 1 is worth at this exponent, which may carry into it.
bool count_up(float16& count) {
  constexpr std::uint16_t one = 0x3C00;
  constexpr std::uint16_t greatest = 0x6800;  // max_count
  if (count.bits == greatest) return false;
  count.bits = count.bits == 0 ? one : count.bits + (1024 >> (count.bits - one) / 1024);
  return true;
}

}  // namespace

void count_cells::open(band_state& mine, std::size_t slice_index) const {
  mine.for_each_strip(job_.op.cells(), [&](std::size_t first, std::size_t size) {
    std::memset(job_.strip(slice_index, first, size).data, 0, size * size_of(job_.op.output_type));
  });
}

void count_cells::add(band_state&, std::size_t slice_index, const staged_events& events) const {
  const output_strip frame = job_.strip(slice_index, 0, job_.op.cells());
  if (job_.op.wraps) {
    scatter(std::span(static_cast<std::uint8_t*>(frame.data), frame.size), events,
            [](std::uint8_t& count, std::size_t) { ++count; });
    return;
  }
  visit_output(frame.type, [&]<class Count>(Count) {
    const std::span counts(static_cast<Count*>(frame.data), frame.size);
    std::uint64_t left_out = 0;
    scatter(counts, events, [&](Count& count, std::size_t) {
      if (!count_up(count)) [[unlikely]]
        ++left_out;
    });
    if (left_out > 0) saturated_ += left_out;
  });
}

void count_cells::close(band_state&, std::size_t) const {}

}  // namespace densefold::detail::cpu
