#include "dispatch/job/stream.hpp"

#include <algorithm>
#include <utility>

#include "base/cancellation.hpp"

namespace densefold::detail {

void job_stream::begin(const job_operation& job, time_list times, placement* placements,
                       bool sweeps_any_sums) {
  job_ = job;
  times_ = times;
  placements_ = placements;
  now_ = {};
  const slice_rule& rule = job.outer();
  if (job.length == 0) {
    now_.grid.size = 0;
    now_.is_final = true;
  } else if (job.stream.knows_whole || rule.is_fixed()) {
    settle(job.stream.whole);
  }
  const bool has_own_kernel = job.is_hats() || job.has_map || job.stream.has_fractions;
  const bool needs_all_events =
      (has_own_kernel && !sweeps_any_sums) || (rule.divides_whole() && !now_.is_final);
  needs_segments_ = job.length > 0 && (job.has_windows || needs_all_events);
  if (!needs_segments_) job_.cells = with_weights_of(now_.grid, job.cells);

  earliest_from_.resize(job.length > 0 && rule.is_listed() ? now_.grid.size : 0);
  for (std::uint64_t k = earliest_from_.size(), earliest = k - 1; k-- > 0;) {
    if (now_.grid[k].begin < now_.grid[earliest].begin) earliest = k;
    earliest_from_[k] = earliest;
  }
}

void job_stream::use(event_queue& queue, slice_sweeper& sweeper) {
  queue_ = &queue;
  sweeper_ = &sweeper;
}

void job_stream::use(event_queue& queue, segment_maker& maker) {
  queue_ = &queue;
  maker_ = &maker;
}

void job_stream::pull(const pull_request& request, stream_progress& progress) {
  intake& seen = queue_->seen();
  const std::uint64_t end_slot = request.num_released + usable_slots();
  const auto num_ready = [&] {
    return job_.is_one_tensor() && now_.num_closed < job_.length ? 0 : num_outputs();
  };
  if (request.now_us != no_time) tick(request.now_us);
  const bool only_takes_input = job_.stream.skips_stale && now_.has_input && !request.is_end;
  while (job_.stream.skips_stale && now_.has_input && !now_.limit) take_chunk();
  // While half of the slots are ready, more are not begun. A GPU then makes several at a time.
  bool has_enough = num_ready() >= request.num_wanted &&
                    2 * (num_outputs() - request.num_released) > usable_slots();
  while (!has_enough && !now_.limit && !only_takes_input) {
    if (request.is_end && !now_.has_input && !now_.has_ended && !seen.fault) end_plan();
    const bool is_live = job_.stream.is_live || now_.count_at_tick == seen.events.count;
    if (is_live && !now_.has_input) pass_reached_edges(end_slot);
    if (now_.limit) break;
    if (job_.stream.skips()) {
      make_or_skip(std::min(end_slot, request.num_wanted));
    } else {
      needs_segments_ ? make_segments(end_slot) : sweep(end_slot);
    }
    has_enough = num_ready() >= request.num_wanted;
    if (has_enough || !now_.has_input) break;
    take_chunk();
  }

  const std::uint64_t num_made =
      job_.is_one_tensor() ? num_ready() : std::min(num_ready(), request.num_wanted);
  queue_->complete(num_made);
  // An output by count is handed over when it is full. What comes later must not sort before it.
  if (job_.stream.is_live && job_.outer().axis() == slice_axis::rank && !now_.has_ended &&
      num_made > 0) {
    seen.floor_us = std::max(seen.floor_us, placements_[(num_made - 1) % job_.length].last_us);
  }
  if (!has_enough && needs_segments_ && !now_.limit) discard_unneeded();

  const bool is_segment_at_fault = seen.fault.kind > fault_kind::outside_sensor;
  if (!is_segment_at_fault) now_.num_made = num_made;
  const bool has_pending = now_.num_opened > now_.num_closed || num_outputs() > now_.num_made;
  progress = {.num_made = now_.num_made,
              .num_planned = now_.is_final ? now_.grid.size : 0,
              .num_stale = now_.num_stale,
              .num_empty = now_.num_empty,
              .num_settled = has_pending ? 0 : queue_->first_rank(),
              .num_queued = seen.events.count - queue_->first_rank(),
              .tally = seen.tally,
              .events = seen.events,
              .shift_us = seen.clock.shift_us,
              .words = queue_->words()};
  if (!has_enough || is_segment_at_fault) progress.fault = seen.fault ? seen.fault : now_.limit;
}

void job_stream::take_chunk() {
  throw_if_cancelled();
  if (needs_segments_) discard_unneeded();
  if (now_.limit) return;
  now_.has_input = queue_->take_chunk();
  now_.has_new_events |= now_.has_input;
  follow_plan();
  if (!needs_segments_ && !now_.limit && job_.length > 0) {
    now_.limit = check_sums(job_, job_.has_map || job_.stream.has_fractions, now_.grid,
                            queue_->seen().events.count);
  }
}

void job_stream::tick(std::int64_t now_us) {
  intake& seen = queue_->seen();
  seen.advance_to(now_us);
  now_.count_at_tick = seen.events.count;
  follow_plan();
}

void job_stream::settle(const event_summary& whole) {
  now_.grid = plan_slices(job_.outer(), whole, times_);
  now_.num_certain = now_.grid.size;
  now_.is_final = true;
}

/// Whether the start of the first output can no longer change.
bool job_stream::has_origin() const {
  const slice_rule& rule = job_.outer();
  const intake& seen = queue_->seen();
  if (now_.is_final) return true;
  if (!now_.has_grid) return false;
  return rule.has_start() || rule.axis() == slice_axis::rank ||
         seen.events.first_us <= seen.horizon_us();
}

void job_stream::follow_plan() {
  const slice_rule& rule = job_.outer();
  const event_summary& so_far = queue_->seen().events;
  if (now_.is_final || rule.divides_whole() || !is_valid_time(so_far.first_us)) return;
  // Once the start is fixed, there is nothing new until the events near the last output's end.
  const auto reached =
      rule.axis() == slice_axis::time ? so_far.latest_us : static_cast<std::int64_t>(so_far.count);
  if (!rule.has_end() && now_.num_opened > 0 && now_.num_certain > 0 &&
      reached + 1 < now_.grid[now_.num_certain - 1].end) {
    return;
  }
  now_.has_grid = true;
  if (!rule.has_end()) {
    now_.grid = plan_slices(rule, event_summary::endless_from(so_far.first_us), times_);
    // If the last window may yet be stretched, its end is not certain.
    const std::uint64_t num_known =
        plan_slices(rule, so_far, times_).size - int{rule.stretches_last_window()};
    now_.num_certain = std::max(now_.num_opened > 0 ? now_.num_certain : 0, num_known);
  } else {
    const bool is_final = has_origin();
    settle(so_far);
    now_.is_final = is_final;
  }
  check_window_count();
}

// A camera may run for ever, so unless the total is known, the limit is on the outputs that one
// step in time makes. Those lie between two events.
void job_stream::check_window_count() {
  const slice_rule& rule = job_.outer();
  const std::uint64_t most = job_.stream.max_windows;
  const auto refuse = [&](std::uint64_t count) {
    now_.limit = {fault_kind::too_many_windows, 0, saturated<std::int64_t>(count),
                  saturated<std::int64_t>(most)};
  };
  if (rule.axis() == slice_axis::rank || job_.stream.skips()) return;
  if (rule.mode != slicing_mode::time_window || rule.has_end()) {
    if (now_.num_certain > most) refuse(now_.num_certain);
    return;
  }
  std::uint64_t& k = now_.num_checked = std::max(now_.num_checked, now_.num_closed);
  for (; k < now_.num_certain && now_.num_certain - k > most; k += most / 8 + 1) {
    if (queue_->count_before(closing_key(k)) == queue_->count_before(closing_key(k + most))) {
      return refuse(now_.num_certain - k);
    }
  }
}

void job_stream::end_plan() {
  now_.has_ended = true;
  if (now_.is_final) return;
  event_summary whole = queue_->seen().events;
  // If the stream ends with a tick, its span stops before that time, and does not include it.
  // But a window that a tick has completed can no longer become the last, and be stretched.
  if (now_.count_at_tick == whole.count && job_.outer().axis() == slice_axis::time &&
      !job_.outer().stretches_last_window()) {
    --whole.latest_us;
  }
  settle(whole);
  now_.num_certain = now_.grid.size = std::max(now_.grid.size, now_.num_closed);
  check_window_count();
}

std::int64_t job_stream::closing_key(std::uint64_t k) const {
  const slice_rule& rule = job_.outer();
  return now_.grid[k].end + int{rule.includes_end && rule.axis() == slice_axis::time};
}

std::uint64_t job_stream::first_incomplete(std::int64_t key) const {
  const auto is_complete = [&](std::uint64_t k) { return closing_key(k) <= key; };
  std::uint64_t k = now_.num_closed;
  if (!job_.outer().is_listed()) return first_not(k, std::max(k, now_.num_certain), is_complete);
  while (is_certain(k) && is_complete(k)) ++k;
  return k;
}

/// Moves the horizon up to the last end of an output that the events have reached.
void job_stream::pass_reached_edges(std::uint64_t end_slot) {
  intake& seen = queue_->seen();
  if (now_.limit || now_.has_ended || job_.is_one_tensor() || !seen.events.has_times()) return;
  const bool by_time = job_.outer().axis() == slice_axis::time;
  const auto reached =
      by_time ? seen.clock.latest_us : static_cast<std::int64_t>(seen.events.count);
  std::uint64_t k = now_.num_closed;
  std::uint64_t end = end_slot;
  if (job_.stream.skips()) {
    end = first_incomplete(reached);
    if (end > k && !job_.outer().is_listed()) k = end - 1;
  }
  for (; k < end && is_certain(k) && closing_key(k) <= reached; ++k) {
    if (by_time) {
      seen.floor_us = std::max(seen.floor_us, closing_key(k));
    } else {
      now_.safe_rank = std::max<std::uint64_t>(now_.safe_rank, closing_key(k));
    }
  }
  if (seen.floor_us == no_time) return;
  // Once an output has been passed, the first can no longer start earlier than it does.
  if (!has_origin()) seen.floor_us = std::max(seen.floor_us, seen.events.first_us);
  if (job_.outer().has_end()) follow_plan();
}

/// Among events that step back, a search first sorts those that wait. So with short pushes it is
/// put off until the events from `rank` on have grown by half.
bool job_stream::is_search_due(std::uint64_t rank) const {
  const intake& seen = queue_->seen();
  return seen.tally.time_reordered == 0 ||
         3 * (seen.events.count - now_.count_at_search) >= seen.events.count - rank;
}

/// No event that is still to come has a key below this.
std::int64_t job_stream::safe_key() {
  const intake& seen = queue_->seen();
  if (now_.has_ended) return INT64_MAX;
  if (job_.outer().axis() == slice_axis::time) return seen.horizon_us();
  const bool may_close =
      now_.num_closed < now_.grid.size &&
      closing_key(now_.num_closed) <= static_cast<std::int64_t>(seen.events.count);
  if (now_.has_new_events && (may_close || is_search_due(now_.safe_rank))) {
    now_.has_new_events = false;
    now_.count_at_search = seen.events.count;
    const std::int64_t horizon_us = seen.horizon_us();
    const bool is_all = horizon_us == seen.clock.latest_us;
    now_.safe_rank =
        std::max(now_.safe_rank, is_all ? seen.events.count : queue_->count_before(horizon_us + 1));
  }
  return static_cast<std::int64_t>(now_.safe_rank);
}

void job_stream::sweep(std::uint64_t end_slot) {
  const slice_grid& grid = now_.grid;
  if (job_.length == 0) return sweeper_->sweep_to(INT64_MAX);
  if (!has_origin()) return;
  const std::int64_t safe = safe_key();
  const auto next_to_open = [&] {
    return now_.num_opened < grid.size ? added_by(grid, now_.num_opened, job_.cells.accumulator)
                                       : slice{INT64_MAX};
  };
  std::int64_t edge = 0;
  for (slice next = next_to_open();;) {
    const bool has_open = now_.num_closed < std::min(now_.num_opened, grid.size);
    const slice oldest = has_open ? grid[now_.num_closed] : slice{0, INT64_MAX};
    edge = std::min(oldest.end, next.begin);
    if (edge > safe || edge == INT64_MAX) break;
    if (oldest.end == edge) {
      if (!is_certain(now_.num_closed)) break;
      sweeper_->close({oldest.begin, oldest.end});
      ++now_.num_closed;
    } else if (now_.num_opened < end_slot) {
      sweeper_->open(next);
      ++now_.num_opened;
      next = next_to_open();
    } else {
      if (now_.num_opened - now_.num_closed == usable_slots()) {
        now_.limit = {fault_kind::coarse_edges, 0, edge};
      }
      break;
    }
  }
  // A late event changes the ranks and the pairs of those after it, but not their times.
  const bool needs_order = job_.bins.axis() == slice_axis::rank || job_.is_hats();
  sweeper_->sweep_to(needs_order && edge != INT64_MAX ? std::min(edge, safe) : edge);
  check_buffer();
}

void job_stream::make_segments(std::uint64_t end_slot) {
  std::uint64_t end = now_.num_closed;
  if (!job_.has_windows) {
    if (now_.has_ended) end = job_.length;
  } else if (has_origin()) {
    const std::int64_t safe = safe_key();
    while (end < end_slot && is_certain(end) && closing_key(end) <= safe) ++end;
  }
  if (end == now_.num_closed) return;
  maker_->make(now_.num_closed, end);
  now_.num_opened = now_.num_closed = end;
  now_.has_made = true;
}

void job_stream::discard_unneeded() {
  const slice_rule& rule = job_.outer();
  const std::uint64_t count = queue_->seen().events.count;
  const bool is_due = std::exchange(now_.has_made, false) || is_search_due(queue_->first_rank()) ||
                      count - queue_->first_rank() > job_.stream.max_buffered_events;
  if (job_.has_windows && has_origin() && count > queue_->first_rank() && is_due) {
    const std::uint64_t k = now_.num_closed;
    std::uint64_t first = count;
    if (k < now_.grid.size) {
      const std::uint64_t next = earliest_from_.empty() ? k : earliest_from_[k];
      const std::int64_t begin = now_.grid[next].begin;
      if (rule.axis() == slice_axis::rank) {
        first = std::min(begin, safe_key());
      } else if (rule.mode == slicing_mode::count_before) {
        first = queue_->count_before(closing_key(next));
        first -= std::min<std::uint64_t>(first, rule.number);
      } else {
        first = queue_->count_before(begin);
      }
    }
    maker_->discard_before(first);
    now_.count_at_search = count;
  }
  check_buffer();
}

void job_stream::check_buffer() {
  const intake& seen = queue_->seen();
  const std::uint64_t limit = job_.stream.max_buffered_events;
  const std::uint64_t first = queue_->first_rank();
  if (seen.events.count - first <= limit || now_.has_ended || now_.limit) return;
  const std::uint64_t waiting_limit = job_.stream.max_waiting_events;
  const bool are_all_own = !job_.has_windows || (job_.stream.is_live && !now_.has_input);
  if (needs_segments_ && (are_all_own || queue_->count_before(seen.horizon_us()) - first > limit)) {
    now_.limit = {fault_kind::full_buffer, 0, saturated<std::int64_t>(limit)};
  } else if (seen.events.count - first > waiting_limit) {
    now_.limit = {fault_kind::full_buffer, 0, saturated<std::int64_t>(waiting_limit)};
  }
}

}  // namespace densefold::detail
