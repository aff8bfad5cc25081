#include "cpu/accumulate/feed.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "cpu/accumulate/input.hpp"
#include "dispatch/job/time_sorter.hpp"

namespace densefold::detail::cpu {
namespace {

/// The staged value of the latest time before a chunk. It leaves room for steps back and forward.
constexpr std::int32_t staged_origin = 1 << 29;

}  // namespace

void stager::begin(const accumulate_rule& op, const pixel_mover& mover) {
  mover_ = mover;
  const bool has_sign = op.accumulator == accumulator::net ||
                        (op.accumulator == accumulator::weighted && op.off_is_negative);
  rule_ = {op.picture(), op.picture().width, static_cast<std::int32_t>(op.cells() - op.pixels()),
           has_sign ? negative_flag : 0};
  if (op.remap.flips_polarity) std::swap(rule_.on_offset, rule_.off_offset);
  first_rule_ = op.remap.has_table() ? separable_rule(op.sensor) : rule_;
}

void stager::set_input(const event_reader& events) {
  events_ = events;
  records_ = record_layout::of(events);
  if (events.count > 0 && !seen_.events.has_times()) seen_.tick(events.t[0]);
}

// Cameras step back by microseconds, so the latest time is nearly always among the last few.
std::int64_t stager::guess_latest_before(std::uint64_t first) const {
  constexpr std::uint64_t look_back = 64;
  if (first == 0) return seen_.clock.latest_us - seen_.clock.shift_us;
  std::int64_t latest = INT64_MIN;
  for (std::uint64_t i = first - std::min(first, look_back); i < first; ++i) {
    latest = std::max(latest, events_.t[i]);
  }
  return latest;
}

void stager::stage(speculative_chunk& out) const {
  stage_after(guess_latest_before(out.first), out);
}

// Works on times as stored: `confirm` adds the shift of any clock restarts.
void stager::stage_after(std::int64_t latest_us, speculative_chunk& out) const {
  out.assumed_latest_us = latest_us;
  out.tally = {};
  out.is_regular = false;
  if (!is_valid_time(latest_us)) return;
  out.base_us = latest_us - staged_origin;

  const event_rules& rules = seen_.rules;
  staged_bounds bounds{INT32_MAX, 0, staged_origin};
  for (std::size_t done = 0; done < out.size;) {
    staged_events block = out.subrange(done, std::min(done + block_events, out.size));
    const auto [order, found] = stage_block(out.first + done, block);
    if (order == time_order::out_of_reach) return;
    if (mover_.rule.has_table()) move_cells(mover_, rule_, block.cells, block.size);
    const std::int32_t last = block.times[block.size - 1];
    if (order == time_order::sorted && block.times[0] >= bounds.clock &&
        last - bounds.clock <= rules.max_gap_us) {
      bounds = {std::min(bounds.earliest, block.times[0]), last, last};
    } else if (!check_steps(block, bounds, out.tally)) {
      return;
    }
    out.tally.outside_sensor += found.outside_sensor;
    out.tally.odd_polarity += found.odd_polarity;
    done += block.size;
  }
  out.earliest_us = out.base_us + bounds.earliest;
  out.latest_us = out.base_us + bounds.latest;
  const bool may_drop = rules.outside_sensor == events::on_outside_sensor::drop;
  out.is_regular = (may_drop || out.tally.outside_sensor == 0) && is_valid_time(out.base_us) &&
                   is_valid_time(out.latest_us);
}

/// May shorten the block, to the records that vectors can take.
block_findings stager::stage_block(std::uint64_t first, staged_events& block) const {
  if (records_ && records_->loadable(first, block.size) > 0) {
    block.size = records_->loadable(first, block.size);
    if (const auto found = stage_records(*records_, first, first_rule_, block)) return *found;
  }
  column_block source;
  return stage_columns(source.load(events_, seen_.sensor, first, block.size), first_rule_, block);
}

/// Tallies the steps back, and holds them if the rules say so. Returns whether all steps were
/// within the limits.
bool stager::check_steps(const staged_events& block, staged_bounds& bounds,
                         event_tally& tally) const {
  const event_rules& rules = seen_.rules;
  auto [earliest, latest, clock] = bounds;
  std::int32_t least_step = 0;
  std::int32_t greatest_step = 0;
  std::uint64_t steps_back = 0;
  const bool holds = rules.holds_times;
  for (std::size_t done = 0; done < block.size; done += run_events) {
    const std::span run(block.times + done, std::min(run_events, block.size - done));
    if (run.front() >= clock && run.back() - clock <= rules.max_gap_us && is_sorted_run(run)) {
      earliest = std::min(earliest, run.front());
      clock = latest = run.back();
      continue;
    }
    for (std::int32_t& time : run) {
      const std::int32_t step = time - clock;
      least_step = std::min(least_step, step);
      greatest_step = std::max(greatest_step, step);
      steps_back += step < 0 ? 1 : 0;
      clock = std::max(clock, time);
      if (holds) time = clock;
      latest = std::max(latest, time);
      earliest = std::min(earliest, time);
    }
  }
  bounds = {earliest, latest, clock};
  (holds ? tally.time_held : tally.time_reordered) += steps_back;
  return -least_step <= rules.max_backstep_us && greatest_step <= rules.max_gap_us;
}

void stager::confirm(speculative_chunk& next) {
  event_clock& clock = seen_.clock;
  const std::int64_t shift_us = clock.shift_us;
  if (const std::int64_t stored_us = clock.latest_us - shift_us;
      next.assumed_latest_us != stored_us) {
    stage_after(stored_us, next);
  }
  if (!next.is_regular || !is_valid_time(next.latest_us + shift_us) ||
      !is_valid_time(next.earliest_us + shift_us) || next.earliest_us + shift_us < seen_.floor_us) {
    return stage_one_by_one(next);
  }
  next.base_us += shift_us;
  next.earliest_us += shift_us;
  next.latest_us += shift_us;
  next.is_sorted = next.tally.time_reordered == 0;
  next.has_dropped = next.tally.outside_sensor > 0 || mover_.rule.has_table();
  clock.tick(next.latest_us);
  clock.previous_us = events_.t[next.first + next.size - 1];
  seen_.add(next.size, next.earliest_us);
  add_to(seen_.tally, next.tally);
}

void stager::stage_one_by_one(speculative_chunk& out) {
  out.earliest_us = INT64_MAX;
  out.latest_us = no_time;
  out.is_sorted = out.has_dropped = true;
  std::size_t size = 0;
  for (; size < out.size; ++size) {
    const std::uint64_t i = out.first + size;
    event_clock trial = seen_.clock;
    const time_verdict verdict = trial.advance(events_.t[i], seen_.rules, seen_.floor_us);
    if (verdict.fault == fault_kind::none) {
      if (size == 0) out.base_us = verdict.time_us - staged_origin;
      if (verdict.time_us < out.base_us || verdict.time_us - out.base_us > INT32_MAX) break;
    }
    const checked_event event = seen_.check(events_, i);
    if (event.fault) break;
    const std::uint32_t pixel = event.kept ? mover_.index_of(events_.x[i], events_.y[i]) : no_cell;
    const std::int32_t offset = is_on(events_.p[i]) ? rule_.on_offset : rule_.off_offset;
    out.cells[size] = pixel != no_cell ? static_cast<std::int32_t>(pixel) + offset : dropped_cell;
    out.times[size] = static_cast<std::int32_t>(event.time_us - out.base_us);
    out.earliest_us = std::min(out.earliest_us, event.time_us);
    out.is_sorted &= event.time_us >= out.latest_us;
    out.latest_us = std::max(out.latest_us, event.time_us);
  }
  out.size = size;
}

void event_feed::begin(const accumulate_rule& op, const pixel_mover& mover) {
  stager_.begin(op, mover);
  decoder_.begin();
  num_counted_ = 0;
  next_chunk_events_ = shared_.chunk_events();
}

void event_feed::attach(const event_reader& events, unsigned num_threads) {
  is_raw_ = false;
  num_threads_ = num_threads;
  chunks_.resize(num_threads == 1 ? 1 : num_threads * chunks_per_thread);
  if (chunks_.size() > num_counted_) {
    // One round is in use while the next is staged.
    const std::size_t more = chunks_.size() - std::exchange(num_counted_, chunks_.size());
    shared_.costs.scratch_bytes += 2 * more * pool_.page_bytes();
  }
  set_input(events);
}

void event_feed::attach_words(const input& in, unsigned num_threads) {
  // Rounds are short when one thread decodes, since the other is idle for one at each end.
  constexpr std::size_t pipelined_chunks = 3;
  attach({}, num_threads);
  is_raw_ = true;
  if (num_threads == 2) chunks_.resize(pipelined_chunks);
  decoder_.attach(in);
}

void event_feed::set_input(const event_reader& events) {
  stager_.set_input(events);
  input_size_ = events.count;
  input_staged_ = 0;
}

/// Sets up chunk `index` of the next round, for the input's events from `first` on.
speculative_chunk& event_feed::assign_chunk(std::size_t index, std::uint64_t first) {
  speculative_chunk& next = chunks_[index] = {};
  next.first = first;
  next.size = std::min(next_chunk_events_, input_size_ - first);
  pool_.take(next);
  return next;
}

std::span<speculative_chunk> event_feed::assign_chunks() {
  if (seen_.fault) return {};
  if (is_raw_ && input_staged_ == input_size_) set_input(decoder_.next());
  std::size_t used = 0;
  for (std::uint64_t first = input_staged_; used < chunks_.size() && first < input_size_;) {
    first += assign_chunk(used++, first).size;
  }
  return std::span(chunks_).first(used);
}

/// A chunk that is cut short ends the round, since the later chunks no longer follow on from it.
std::span<speculative_chunk> event_feed::confirm(std::span<speculative_chunk> chunks) {
  std::size_t num_confirmed = 0;
  for (speculative_chunk& next : chunks) {
    const std::size_t assigned = next.size;
    stager_.confirm(next);
    input_staged_ += next.size;
    num_confirmed += next.size > 0 ? 1 : 0;
    // Large jumps in time cut every chunk short. The chunks then shrink, to waste less room.
    next_chunk_events_ = std::min(2 * (next.size < assigned ? next.size + 1 : next_chunk_events_),
                                  shared_.chunk_events());
    if (next.size < assigned) break;
  }
  for (const speculative_chunk& unused : chunks.subspan(num_confirmed)) pool_.release(unused);
  return chunks.first(num_confirmed);
}

std::span<speculative_chunk> event_feed::decode_and_stage() {
  std::size_t used = 0;
  while (used < chunks_.size() && !seen_.fault) {
    if (input_staged_ == input_size_) set_input(decoder_.next_alone());
    if (input_size_ == 0) break;
    speculative_chunk& next = assign_chunk(used, input_staged_);
    stager_.stage(next);
    used += confirm({&next, 1}).size();
  }
  return std::span(chunks_).first(used);
}

}  // namespace densefold::detail::cpu
