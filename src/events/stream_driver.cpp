#include "events/stream_driver.hpp"

#include <algorithm>

#include "core/event_math.hpp"
#include "core/fail.hpp"
#include "events/faults.hpp"
#include "events/limits.hpp"

namespace densefold::detail {

stream_driver::stream_driver(const context& like, const recipe& what)
    : what_(what),
      window_shape_(what.shape_of(1).without_first()),
      backend_name_(like.name()),
      options_(like.options()),
      plan_(what.call, what.slicing, options_.max_windows),
      chunks_(what.call) {
  if (backend_name_ == "noop") fail<argument_error>(what.call, ": the noop backend cannot stream");
  reset();
}

void stream_driver::reset() {
  check_not_in_callback();
  if (pass_.is_paused) abandon();
  max_events_ = UINT64_MAX;
  if (!backend_) backend_ = std::make_unique<dispatcher>(backend_name_, options_);
  backend_->report().costs = {};
  plan_ = {what_.call, what_.slicing, options_.max_windows};
  chunks_.reset();
  pass_ = {};
  phase_ = phase::fresh;
}

// A GPU may still be reading what was lent, and closing its backend waits for that.
void stream_driver::abandon() noexcept {
  backend_.reset();
  is_handing_over_ = false;
  phase_ = phase::failed;
}

void stream_driver::check_not_in_callback() const {
  if (!is_handing_over_) return;
  fail<argument_error>(what_.call, ": a stream cannot be changed by its own callback");
}

void stream_driver::check_phase(phase wanted) const {
  check_not_in_callback();
  const auto refuse = [&](std::string_view why) { fail<argument_error>(what_.call, ": ", why); };
  if (phase_ == phase::failed) refuse("the stream has failed; reset it");
  if (phase_ == phase::flushed) refuse("the stream was flushed; reset it");
  if (wanted == phase::previewing) {
    if (phase_ > phase::previewing) refuse("a preview comes once, before any push");
    return;
  }
  if (phase_ == phase::previewing) refuse("call end_preview before pushing");
  if (!plan_.needs_whole_stream()) return;
  refuse(what_.slicing.axis() == slice_axis::index
             ? "count_bins needs the number of events; preview the stream first, or use count"
             : "bins need the whole span; give start_us and end_us, or preview the stream first");
}

void stream_driver::check_room_for_slots(std::uint64_t window_bytes) const {
  const bool are_too_many = op_.slots > options_.max_windows;
  if (!are_too_many && op_.slots <= options_.max_output_bytes / window_bytes) return;
  fail<limit_error>(what_.call, ": the stream must hold ", op_.slots, " open window",
                    op_.slots == 1 ? "" : "s", " of ", window_bytes, " bytes, past the limit of ",
                    are_too_many ? options_.max_windows : options_.max_output_bytes,
                    "; ask for less, or raise ", are_too_many ? "max_windows" : "max_output_bytes");
}

/// Begins the pass, if this is its first call.
void stream_driver::enter(phase wanted, memory_kind input_memory, dtype polarity) {
  if (phase_ == wanted) return;
  phase_ = phase::failed;
  op_ = what_.operation_for(wanted == phase::pushing ? plan_.grid() : slice_grid{}, polarity);
  op_.slots =
      wanted == phase::pushing ? plan_.slots_needed(op_.accumulator == accumulator::count) : 1;
  op_.expected_events = pass_.seen.count;
  const std::uint64_t window_bytes = window_shape_.num_elements() * size_of(op_.output_type);
  check_room_for_slots(window_bytes);

  const std::uint64_t size_bytes = op_.slots * window_bytes;
  const memory_kind memory = what_.memory.value_or(input_memory);
  if (output_.size_bytes() < size_bytes || output_.memory() != memory) {
    backend_->admit_output(what_.call, size_bytes);
    output_ = {};
    output_ = backend_->allocate(size_bytes, memory);
  }
  slots_.resize(op_.slots);
  arguments_ = {to_read(nullptr, 0), to_write(output_.data(), size_bytes, memory)};
  takes_device_input_ = input_memory == memory_kind::device || memory == memory_kind::device;
  begun_ = op_;
  backend_->begin(begun_, arguments_, input_memory);
  pass_ = {};
  phase_ = wanted;
}

void stream_driver::lend(const events::view& events, phase wanted) {
  check_phase(wanted);
  if (events.size == 0) return;
  if (phase_ == wanted && events.memory == memory_kind::device && !takes_device_input_) {
    fail<argument_error>(what_.call,
                         ": the stream began on the host, and cannot go on in device memory; set "
                         "the options' memory to device");
  }
  chunks_.load(events);
  enter(wanted, events.memory, events.p.dtype);
  admit_chunk();
}

void stream_driver::lend(const events::raw_view& packet, phase wanted) {
  check_phase(wanted);
  chunks_.load(packet);
  enter(wanted, memory_kind::host, dtype::int8);
  admit_chunk();
}

void stream_driver::admit_chunk() {
  const phase before = std::exchange(phase_, phase::failed);
  check_exact_sums(what_.call, pass_.num_taken + chunks_.max_events(), op_.span);
  phase_ = before;
}

void stream_driver::tick(std::int64_t now_us) {
  check_phase(phase::pushing);
  if (!is_valid_time(now_us)) {
    fail<argument_error>(what_.call, ": cannot advance to ", now_us,
                         " us, which is not within ±2^61");
  }
  const std::optional<interval> so_far = phase_ == phase::pushing ? pass_.seen.times : std::nullopt;
  const std::int64_t step_us = so_far ? now_us - (so_far->end - 1) : 0;
  if (so_far && step_us <= 0) return;
  if (step_us > what_.operation.rules.max_gap_us) {
    fail<argument_error>(what_.call, ": advancing to ", now_us, " us is a step of ", step_us,
                         " us; max_gap_us is ", what_.operation.rules.max_gap_us,
                         ". Use the events' clock, or raise the limit");
  }
  enter(phase::pushing, memory_kind::host, dtype::int8);
  phase_ = phase::failed;
  backend_->step(tick_step{now_us});
  pass_.ends_with_tick = true;
  note_time(now_us);
  plan_.follow(pass_.seen, pass_.num_delivered);
  phase_ = phase::pushing;
}

void stream_driver::end_preview() {
  check_phase(phase::previewing);
  phase_ = phase::failed;
  plan_.settle(pass_.seen);
  if (!what_.slicing.end_us) max_events_ = pass_.seen.count;
  chunks_.reset();
  phase_ = phase::previewed;
}

void stream_driver::end_input() {
  check_phase(phase::pushing);
  enter(phase::pushing, memory_kind::host, dtype::int8);
  phase_ = phase::failed;
  stream_figures whole = pass_.seen;
  // The time that was advanced to has not itself passed.
  if (pass_.ends_with_tick && whole.times) --whole.times->end;
  plan_.end(whole, pass_.num_delivered);
  pass_.reached = INT64_MAX;
  phase_ = phase::flushed;
}

std::optional<events::window> stream_driver::next() {
  is_handing_over_ = false;
  const bool has_windows = phase_ == phase::pushing || phase_ == phase::flushed;
  if (!has_windows && phase_ != phase::previewing) return std::nullopt;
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
        const slice unopened = what_.slice_of(grid, pass_.num_opened);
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

void stream_driver::take_until(std::int64_t key) {
  const outcome& result = backend_->step(take_step{key});
  if (result.fault.kind != fault_kind::none) throw_fault(what_.call, op_, result.fault);
  const auto [num_taken, is_paused, time_us, shift_us] = result.position;
  if (!is_paused) {
    pass_.tally = result.tally;
    pass_.words = result.words;
    pass_.shift_us = shift_us;
  }
  const std::uint64_t num_seen = num_taken + (is_paused ? 1 : 0);
  if (num_seen > max_events_) {
    fail<data_error>(what_.call, ": there are more events than the ", max_events_,
                     " of the preview; has the input changed?");
  }
  pass_.num_taken = num_taken;
  pass_.is_paused = is_paused;
  if (num_seen > pass_.seen.count) {
    pass_.seen.count = num_seen;
    pass_.ends_with_tick = false;
  }
  if (num_seen == 0) return;
  note_time(time_us);
  if (phase_ == phase::pushing) plan_.follow(pass_.seen, pass_.num_delivered);
}

void stream_driver::note_time(std::int64_t time_us) {
  pass_.seen.times = {pass_.seen.times ? pass_.seen.times->begin : time_us, time_us + 1};
  pass_.reached =
      op_.axis == slice_axis::time ? time_us : static_cast<std::int64_t>(pass_.num_taken);
}

void stream_driver::open_window(const slice& next) {
  if (pass_.num_opened - pass_.num_delivered == slots_.size()) {
    fail<limit_error>(what_.call, ": at ", next.begin,
                      " us, float64 is too coarse for edges of such short windows; give a whole "
                      "number of microseconds");
  }
  backend_->step(open_step{next});
  slot_of(pass_.num_opened++).first = pass_.num_taken;
}

void stream_driver::close_window() {
  backend_->step(close_step{});
  slot_of(pass_.num_closed++).end = pass_.num_taken;
}

events::window stream_driver::deliver() {
  is_handing_over_ = true;
  const std::uint64_t k = pass_.num_delivered++;
  const slot held = slot_of(k);
  pass_.num_covered += held.end - std::max(held.first, pass_.covered_until);
  pass_.covered_until = held.end;

  const slice edges = plan_.grid()[k];
  tensor_view values{nullptr, window_shape_, op_.output_type, output_.memory()};
  values.data = static_cast<std::byte*>(output_.data()) + k % slots_.size() * values.size_bytes();
  return {k, {edges.begin, edges.end}, held.end - held.first, values};
}

events::stream_report stream_driver::report() const {
  events::stream_report result{.events = pass_.tally,
                               .num_events = pass_.num_taken,
                               .num_windows = pass_.num_delivered,
                               .times = pass_.seen.times,
                               .raw = pass_.words.tally,
                               .camera_time_us = chunks_.camera_time_us(pass_.words),
                               .partial_bytes = chunks_.partial_bytes()};
  if (result.camera_time_us) *result.camera_time_us += pass_.shift_us;
  if (backend_) {
    result.backend = backend_->report().backend;
    result.costs = backend_->report().costs;
  }
  // Events in a window that is still to come are not outside, unless that is dropped as partial.
  const bool has_pending = phase_ != phase::flushed && pass_.num_delivered < pass_.num_opened;
  const std::uint64_t num_decided =
      has_pending ? std::max(slots_[pass_.num_delivered % slots_.size()].first, pass_.covered_until)
                  : pass_.num_taken;
  const bool has_windows = phase_ != phase::previewing && phase_ != phase::previewed;
  result.events.outside_windows = has_windows ? num_decided - pass_.num_covered : 0;
  return result;
}

}  // namespace densefold::detail
