#include "events/stream/stepped_stream.hpp"
#include <algorithm>
#include <cmath>

#include "base/errors.hpp"
#include "dispatch/operations/event_math.hpp"
#include "events/plan/checks.hpp"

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

void stream_plan::settle(const stream_summary& whole) {
  const slice_grid planned = plan_slices(rule_, whole);
  check_window_count(call_, planned.size, max_windows_);
  grid_ = planned;
  is_final_ = true;
}

void stream_plan::follow(const stream_summary& so_far, std::uint64_t num_delivered) {
  if (is_final_ || !so_far.times) return;
  if (rule_.end_us) return settle(so_far);
  if (num_certain_ == 0) grid_ = endless_grid(so_far.times->begin);
  num_certain_ = std::max(num_certain_, plan_slices(rule_, so_far).size);
  // A camera may run for ever, so the limit is on the windows that one step in time makes.
  check_window_count(call_, num_certain_ - num_delivered, max_windows_);
}

void stream_plan::end(const stream_summary& whole, std::uint64_t num_delivered) {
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
    // Rounded edges can overlap, and windows that close together may not all be certain yet.
    slots += 1 + std::ceil(1 / stride);
  }
  // tonic's bins of a few events can have a stride of 0, and a width of 0 too.
  const std::uint64_t bound = stride > 0 ? to_slice_count(slots) : UINT64_MAX;
  return is_final_ ? std::min(bound, grid_.size) : bound;
}

stepped_stream::stepped_stream(const context& like, const recipe& what)
    : stream_driver(like, what, what.shape_of(1).without_first()),
      plan_(what_.call, what_.slicing, options_.max_windows) {}

void stepped_stream::restart() {
  if (pass_.is_paused) abandon();
  plan_ = {what_.call, what_.slicing, options_.max_windows};
  pass_ = {};
}

std::optional<std::uint64_t> stepped_stream::total_windows() const {
  return plan_.is_final() ? std::optional(plan_.grid().size) : std::nullopt;
}

void stepped_stream::check_room_for_slots(std::uint64_t window_bytes) const {
  const bool are_too_many = op_.slots > options_.max_windows;
  if (!are_too_many && op_.slots <= options_.max_output_bytes / window_bytes) return;
  fail<limit_error>(during(what_.call), "the stream must hold ", op_.slots, " open window",
                    op_.slots == 1 ? "" : "s", " of ", window_bytes, " bytes, past the limit of ",
                    are_too_many ? options_.max_windows : options_.max_output_bytes,
                    "; ask for less, or raise ",
                    option(are_too_many ? "max_windows" : "max_output_bytes"));
}

void stepped_stream::begin_pass(phase wanted, memory_kind input_memory) {
  op_ = what_.operation_for(wanted == phase::pushing ? plan_.grid() : slice_grid{});
  op_.slots =
      wanted == phase::pushing ? plan_.slots_needed(op_.accumulator == accumulator::count) : 1;
  op_.expected_events = pass_.seen.count;
  const std::uint64_t window_bytes = window_shape().num_elements() * size_of(op_.output_type);
  check_room_for_slots(window_bytes);

  const buffer output = reserve_output(op_.slots * window_bytes, input_memory);
  slots_.resize(op_.slots);
  arguments_ = {to_read(nullptr, 0), output, what_.table()};
  takes_device_input_ = input_memory == memory_kind::device || output.memory == memory_kind::device;
  begun_ = op_;
  backend_->begin(begun_, arguments_, input_memory);
  pass_ = {};
}

void stepped_stream::check_memory(memory_kind memory) const {
  if (memory != memory_kind::device || takes_device_input_) return;
  fail<argument_error>(during(what_.call),
                       "the stream began on the host, and cannot go on in device memory; set the "
                       "options' memory to device");
}

void stepped_stream::admit_chunk() {
  check_exact_sums(what_.call, pass_.num_taken + chunks_.max_events(), op_);
}

void stepped_stream::move_clock(std::int64_t now_us) {
  backend_->step(tick_step{now_us});
  note_time(now_us);
  plan_.follow(pass_.seen, pass_.num_delivered);
}

void stepped_stream::end_plan(const stream_summary& whole) {
  plan_.end(whole, pass_.num_delivered);
  pass_.reached = INT64_MAX;
}

std::optional<events::window> stepped_stream::next_window() {
  const bool has_windows = phase_ != phase::previewing;
  const slice_grid& grid = plan_.grid();
  for (;;) {
    if (pass_.num_delivered < pass_.num_closed && plan_.is_certain(pass_.num_delivered)) {
      return deliver();
    }
    // The first time places the windows, so nothing is taken until that has been seen.
    std::int64_t next_edge = pass_.seen.times || phase_ == phase::flushed ? INT64_MAX : INT64_MIN;
    if (has_windows && next_edge == INT64_MAX) {
      if (pass_.num_closed < std::min(pass_.num_opened, grid.size)) {
        next_edge = grid[pass_.num_closed].end;
        if (next_edge <= pass_.reached) {
          close_window();
          continue;
        }
      }
      if (pass_.num_opened < grid.size) {
        const std::uint64_t k = pass_.num_opened;
        const slice unopened = what_.slice_after(grid[k], k > 0 ? grid[k - 1].end : INT64_MIN);
        if (unopened.begin <= pass_.reached) {
          open_window(unopened);
          continue;
        }
        next_edge = std::min(next_edge, unopened.begin);
      }
    }
    if (!pass_.is_paused) {
      const input* chunk = chunks_.next();
      if (chunk == nullptr) return std::nullopt;
      backend_->push(*chunk);
    }
    take_until(next_edge);
  }
}

void stepped_stream::take_until(std::int64_t key) {
  const outcome& result = backend_->step(take_step{key});
  if (result.fault.kind != fault_kind::none) throw_fault(what_.call, op_, result.fault);
  const auto [num_taken, is_paused, time_us, shift_us] = result.position;
  if (!is_paused) {
    // Leave `saturated` to `close_window`: only by then has every backend counted it.
    const std::uint64_t saturated = pass_.tally.saturated;
    pass_.tally = result.tally;
    pass_.tally.saturated = saturated;
    pass_.words = result.words;
    pass_.shift_us = shift_us;
  }
  const std::uint64_t num_seen = num_taken + (is_paused ? 1 : 0);
  check_against_preview(num_seen);
  pass_.num_taken = num_taken;
  pass_.is_paused = is_paused;
  pass_.seen.count = std::max(pass_.seen.count, num_seen);
  if (num_seen == 0) return;
  note_time(time_us);
  if (phase_ == phase::pushing) plan_.follow(pass_.seen, pass_.num_delivered);
}

void stepped_stream::note_time(std::int64_t time_us) {
  pass_.seen.times = {pass_.seen.times ? pass_.seen.times->begin : time_us, time_us + 1};
  pass_.reached =
      op_.axis == slice_axis::time ? time_us : static_cast<std::int64_t>(pass_.num_taken);
}

void stepped_stream::open_window(const slice& next) {
  if (pass_.num_opened - pass_.num_delivered == slots_.size()) {
    fail<limit_error>(during(what_.call), "at ", next.begin,
                      " us, float64 is too coarse for edges of such short windows; give a whole "
                      "number of microseconds");
  }
  backend_->step(open_step{next});
  slot_of(pass_.num_opened++).first = pass_.num_taken;
}

void stepped_stream::close_window() {
  pass_.tally.saturated = what_.accept_saturation(backend_->step(close_step{}).tally.saturated);
  slot_of(pass_.num_closed++).end = pass_.num_taken;
}

events::window stepped_stream::deliver() {
  const std::uint64_t k = pass_.num_delivered++;
  const slot held = slot_of(k);
  pass_.num_covered += held.end - std::max(held.first, pass_.covered_until);
  pass_.covered_until = held.end;

  const slice edges = plan_.grid()[k];
  mutable_tensor_view values{nullptr, window_shape(), op_.output_type, output_.memory()};
  values.data = static_cast<std::byte*>(output_.data()) + k % slots_.size() * values.size_bytes();
  return {k, {edges.begin, edges.end}, held.end - held.first, values};
}

events::stream_report stepped_stream::progress() const {
  events::stream_report result{.events = pass_.tally,
                               .num_events = pass_.num_taken,
                               .num_windows = pass_.num_delivered,
                               .times = pass_.seen.times,
                               .raw = pass_.words.tally,
                               .camera_time_us = chunks_.camera_time_us(pass_.words)};
  if (result.camera_time_us) *result.camera_time_us += pass_.shift_us;
  // Events in a window that is still to come count as outside only once it is dropped as partial.
  const bool has_pending = phase_ != phase::flushed && pass_.num_delivered < pass_.num_opened;
  const std::uint64_t num_decided =
      has_pending ? std::max(slots_[pass_.num_delivered % slots_.size()].first, pass_.covered_until)
                  : pass_.num_taken;
  result.events.outside_windows = num_decided - pass_.num_covered;
  return result;
}

}  // namespace densefold::detail
