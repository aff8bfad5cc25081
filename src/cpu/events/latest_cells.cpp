#include "cpu/events/latest_cells.hpp"

#include <algorithm>

#include "cpu/events/scatter.hpp"

namespace densefold::detail::cpu {

void latest_cells::begin(const accumulation& job, host_scratch& scratch, call_costs& costs) {
  job_ = job;
  if (job.slices.empty()) return;
  origin_us_ = job.slices.front().begin - 1;
  const std::size_t cells = (job.op.cells() + 15) / 16 * 16;
  narrow_ = scratch.reserve<std::int32_t>(cells * 3, costs);
  wide_ = reinterpret_cast<std::int64_t*>(narrow_ + cells);
}

void latest_cells::open(band_state& mine, std::size_t slice_index) const {
  const slice& s = job_.slice_at(slice_index);
  const bool widens = !mine.is_wide && std::max(s.end, s.anchor) - origin_us_ > INT32_MAX;
  if (slice_index > 0 && !widens) return;
  mine.for_each_strip(job_.op.cells(), [&](std::size_t first, std::size_t size) {
    if (slice_index == 0) std::fill_n(narrow_ + first, size, 0);
    if (widens) std::copy_n(narrow_ + first, size, wide_ + first);
  });
  mine.is_wide = widens;
}

void latest_cells::add(band_state& mine, std::size_t, const staged_events& events) const {
  with_stamps(mine, [&, base = events.base_us - origin_us_]<class Stamp>(Stamp* stamps) {
    scatter(std::span(stamps, job_.op.cells()), events,
            [base, times = events.times](Stamp& stamp, std::size_t i) {
              stamp = static_cast<Stamp>(base + times[i]);
            });
  });
}

void latest_cells::close(band_state& mine, std::size_t slice_index) const {
  const slice& s = job_.slice_at(slice_index);
  const decay rule{s.anchor - origin_us_, s.fraction, job_.op.tau_us};
  write_band(job_, mine, slice_index, [&](std::size_t first, const output_strip& out) {
    with_stamps(mine, [&](const auto* stamps) { finish_stamps(stamps + first, rule, out); });
  });
}

}  // namespace densefold::detail::cpu
