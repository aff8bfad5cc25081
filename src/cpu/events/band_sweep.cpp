#include "cpu/events/band_sweep.hpp"

#include <algorithm>

#include "cpu/events/stage_kernels.hpp"

namespace densefold::detail::cpu {

/// How many of the piece's events come before `threshold`.
std::size_t band_sweep::position_of(std::int64_t threshold, const piece& next) const {
  if (job_->op.axis == slice_axis::index) {
    return std::clamp<std::int64_t>(threshold - static_cast<std::int64_t>(next.first_index), 0,
                                    static_cast<std::int64_t>(next.size));
  }
  const std::int64_t time = threshold - next.base_us;
  if (time <= next.times[0]) return 0;
  if (time > next.times[next.size - 1]) return next.size;
  return std::lower_bound(next.times, next.times + next.size, time) - next.times;
}

void band_sweep::take(const piece& next) {
  std::size_t covered_until = 0;
  for (std::size_t k = num_closed_; k < job_->slices.size(); ++k) {
    const std::size_t begin = position_of(job_->slices[k].begin, next);
    if (begin == next.size) break;
    const std::size_t end = position_of(job_->slices[k].end, next);
    open_once(k);
    add(k, next.subrange(begin, end), next.has_dropped);
    if (end < next.size) store_->close(band_, num_closed_++);
    outside_windows_ += begin - std::min(begin, covered_until);
    covered_until = end;
  }
  outside_windows_ += next.size - covered_until;
}

void band_sweep::finish() {
  for (; num_closed_ < job_->slices.size(); ++num_closed_) {
    open_once(num_closed_);
    store_->close(band_, num_closed_);
  }
}

void band_sweep::open_once(std::size_t slice_index) {
  if (slice_index == num_opened_) store_->open(band_, num_opened_++);
}

void band_sweep::add(std::size_t slice_index, const staged_events& events, bool has_dropped) {
  block_array cells;
  block_array times;
  for (std::size_t done = 0; done < events.size; done += block_events) {
    staged_events block = events.subrange(done, std::min(done + block_events, events.size));
    if (has_dropped || !band_.is_everything()) {
      const std::size_t size =
          select_band(block, band_, cells, store_->needs_times() ? &times : nullptr);
      block = {cells.values, times.values, size, block.base_us};
    }
    store_->add(band_, slice_index, block);
  }
}

}  // namespace densefold::detail::cpu
