#include "cpu/events/band_sweep.hpp"

#include <algorithm>

namespace densefold::detail::cpu {

void band_sweep::take(const piece& next) {
  std::size_t covered_until = 0;
  for (std::size_t k = num_closed_; k < job_->slices.size(); ++k) {
    const std::size_t begin = next.count_before(job_->op.axis, job_->slices[k].begin);
    if (begin == next.size) break;
    const std::size_t end = next.count_before(job_->op.axis, job_->slices[k].end);
    open_once(k);
    store_->add_own(band_, k, next, begin, end);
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

}  // namespace densefold::detail::cpu
