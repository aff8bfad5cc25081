#include "cpu/events/latest_cells.hpp"

#include <algorithm>

namespace densefold::detail::cpu {

void latest_cells::begin(const accumulation& job, host_scratch& scratch, call_costs& costs) {
  job_ = job;
  if (job.slices.empty()) return;
  origin_us_ = job.slices.front().begin - 1;
  const bool is_narrow = std::ranges::all_of(job.slices, [&](const slice& s) {
    return std::max(s.end, s.anchor) - origin_us_ <= INT32_MAX;
  });
  narrow_ = is_narrow ? scratch.reserve<std::int32_t>(job.op.cells(), costs) : nullptr;
  wide_ = is_narrow ? nullptr : scratch.reserve<std::int64_t>(job.op.cells(), costs);
}

void latest_cells::open(band_state& mine, std::size_t slice_index) const {
  if (slice_index > 0) return;
  mine.for_each_strip(job_.op.cells(), [&](std::size_t first, std::size_t size) {
    with_stamps([&](auto* stamps) { std::fill_n(stamps + first, size, 0); });
  });
}

void latest_cells::add(band_state&, std::size_t, const staged_events& events) const {
  with_stamps([block = events, base = events.base_us - origin_us_]<class Stamp>(Stamp* stamps) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < block.size; ++i) {
      stamps[block.cells[i]] = static_cast<Stamp>(base + block.times[i]);
    }
  });
}

void latest_cells::close(band_state& mine, std::size_t slice_index) const {
  const slice& s = job_.slices[slice_index];
  const decay rule{s.anchor - origin_us_, s.fraction, job_.op.tau_us};
  mine.for_each_strip(job_.op.cells(), [&](std::size_t first, std::size_t size) {
    with_stamps([&](const auto* stamps) {
      finish_stamps(stamps + first, rule, job_.strip(slice_index, first, size));
    });
  });
}

}  // namespace densefold::detail::cpu
