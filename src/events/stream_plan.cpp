#include "events/stream_plan.hpp"

#include <algorithm>
#include <cmath>

#include "core/event_math.hpp"
#include "events/limits.hpp"

namespace densefold::detail {

stream_plan::stream_plan(std::string_view call, const slicing& rule, std::uint64_t max_windows)
    : call_(call), rule_(rule), max_windows_(max_windows) {
  if (rule.start_us && rule.end_us) {
    settle({});
  } else if (!rule.divides_whole()) {
    grid_ = endless_grid(0);
  }
}

slice_grid stream_plan::endless_grid(std::int64_t first_us) const {
  return plan_slices(rule_, {interval{first_us, max_time_us + 1}, max_time_us});
}

void stream_plan::settle(const stream_figures& whole) {
  const slice_grid planned = plan_slices(rule_, whole);
  check_window_count(call_, planned.size, max_windows_);
  grid_ = planned;
  is_final_ = true;
}

void stream_plan::follow(const stream_figures& so_far, std::uint64_t num_delivered) {
  if (is_final_ || !so_far.times) return;
  if (rule_.end_us) return settle(so_far);
  if (num_certain_ == 0) grid_ = endless_grid(so_far.times->begin);
  num_certain_ = std::max(num_certain_, plan_slices(rule_, so_far).size);
  // A camera may run for ever, so the limit is on the windows that one step in time makes.
  check_window_count(call_, num_certain_ - num_delivered, max_windows_);
}

void stream_plan::end(const stream_figures& whole, std::uint64_t num_delivered) {
  if (is_final_) return;
  grid_ = plan_slices(rule_, whole);
  grid_.size = std::max(grid_.size, num_delivered);
  check_window_count(call_, grid_.size - num_delivered, max_windows_);
  is_final_ = true;
}

std::uint64_t stream_plan::slots_needed(bool slices_overlap) const {
  double width = 1;
  double stride = 1;
  if (const auto* windows = std::get_if<sliding_windows>(&grid_.pattern)) {
    width = windows->width;
    stride = windows->stride;
  } else if (const auto* runs = std::get_if<event_runs>(&grid_.pattern)) {
    width = static_cast<double>(runs->width);
    stride = runs->stride;
  }
  double slots = slices_overlap ? std::ceil(width / stride) : 1;
  if (width != std::floor(width) || stride != std::floor(stride)) {
    // Rounded edges can overlap, and the windows that end at one key are not all certain yet.
    slots += 1 + std::ceil(1 / stride);
  }
  // tonic's bins of a few events can have a stride of 0, and a width of 0 too.
  const std::uint64_t bound = stride > 0 ? to_slice_count(slots) : UINT64_MAX;
  return is_final_ ? std::min(bound, grid_.size) : bound;
}

}  // namespace densefold::detail
