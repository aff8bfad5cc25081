#include "cpu/events/stager.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "cpu/events/column_block.hpp"

namespace densefold::detail::cpu {
namespace {

/// Where a draft puts the latest time before it, leaving room for steps both back and forth.
constexpr std::int32_t staged_origin = 1 << 29;

}  // namespace

void stager::begin(const accumulate_operation& op, const pixel_mover& mover) {
  *this = {};
  op_ = op;
  mover_ = mover;
  const bool has_sign = op.accumulator == accumulator::net ||
                        (op.accumulator == accumulator::weighted && op.off_is_negative);
  rule_ = {op.picture(), op.picture().width, static_cast<std::int32_t>(op.cells() - op.pixels()),
           has_sign ? negative_flag : 0};
  if (op.remap.flips_polarity) std::swap(rule_.on_offset, rule_.off_offset);
  first_rule_ = op.remap.has_table() ? separable_rule(op.sensor) : rule_;
}

void stager::start_block(const event_reader& events) {
  events_ = events;
  records_ = record_layout::of(events);
  if (events.count > 0 && !has_started_) tick(events.t[0]);
}

void stager::tick(std::int64_t now_us) {
  if (!std::exchange(has_started_, true)) clock_ = event_clock::starting_at(now_us);
  clock_.tick(now_us);
}

// Cameras step back by microseconds, so the latest time is nearly always among the last few.
std::int64_t stager::guess_latest_before(std::uint64_t first) const {
  constexpr std::uint64_t look_back = 64;
  if (first == 0) return clock_.latest_us - clock_.shift_us;
  std::int64_t latest = INT64_MIN;
  for (std::uint64_t i = first - std::min(first, look_back); i < first; ++i) {
    latest = std::max(latest, events_.t[i]);
  }
  return latest;
}

void stager::write(draft& out) const { write_after(guess_latest_before(out.first), out); }

// Works on times as stored: `confirm` adds the shift of any clock restarts.
void stager::write_after(std::int64_t latest_us, draft& out) const {
  out.assumed_latest_us = latest_us;
  out.tally = {};
  out.is_regular = false;
  if (!is_valid_time(latest_us)) return;
  out.base_us = latest_us - staged_origin;

  std::int32_t latest = staged_origin;
  for (std::size_t done = 0; done < out.size;) {
    staged_events block = out.subrange(done, std::min(done + block_events, out.size));
    const auto [order, found] = stage_block(out.first + done, block);
    if (order == time_order::out_of_reach) return;
    if (op_.remap.has_table()) move_cells(mover_, rule_, block.cells, block.size);
    const bool is_plain = order == time_order::sorted && block.times[0] >= latest &&
                          block.times[block.size - 1] - latest <= op_.rules.max_gap_us;
    if (!is_plain && !hold_times(latest, block, out.tally)) return;
    latest = block.times[block.size - 1];
    out.tally.outside_sensor += found.outside_sensor;
    out.tally.odd_polarity += found.odd_polarity;
    done += block.size;
  }
  const bool may_drop = op_.rules.outside_sensor == events::on_outside_sensor::drop;
  out.is_regular = (may_drop || out.tally.outside_sensor == 0) && is_valid_time(out.base_us) &&
                   is_valid_time(out.base_us + latest);
}

/// May shorten the block, to the records that vectors can take.
block_findings stager::stage_block(std::uint64_t first, staged_events& block) const {
  if (records_ && records_->loadable(first, block.size) > 0) {
    block.size = records_->loadable(first, block.size);
    if (const auto found = stage_records(*records_, first, first_rule_, block)) return *found;
  }
  column_block source;
  return stage_columns(source.load(events_, op_.sensor, first, block.size), first_rule_, block);
}

/// Takes the running maximum. Returns whether every step was within the rules' limits.
bool stager::hold_times(std::int32_t latest, const staged_events& block, event_tally& tally) const {
  std::int32_t least_step = 0;
  std::int32_t greatest_step = 0;
  std::uint64_t held = 0;
  for (std::int32_t& time : std::span(block.times, block.size)) {
    const std::int32_t step = time - latest;
    least_step = std::min(least_step, step);
    greatest_step = std::max(greatest_step, step);
    held += step < 0 ? 1 : 0;
    time = latest = std::max(latest, time);
  }
  tally.time_held += held;
  return -least_step <= op_.rules.max_backstep_us && greatest_step <= op_.rules.max_gap_us;
}

void stager::confirm(draft& next) {
  const std::int64_t stored_latest_us = clock_.latest_us - clock_.shift_us;
  if (next.assumed_latest_us != stored_latest_us) write_after(stored_latest_us, next);
  const auto shifted_last_us = [&] {
    return next.base_us + clock_.shift_us + next.times[next.size - 1];
  };
  if (next.is_regular && is_valid_time(shifted_last_us())) {
    clock_.latest_us = shifted_last_us();
    clock_.previous_us = events_.t[next.first + next.size - 1];
    next.base_us += clock_.shift_us;
    next.has_dropped = next.tally.outside_sensor > 0 || op_.remap.has_table();
    add_to(tally_, next.tally);
  } else {
    stage_one_by_one(next);
  }
  next.first_index = num_confirmed_;
  num_confirmed_ += next.size;
}

void stager::stage_one_by_one(draft& out) {
  std::size_t size = 0;
  for (; size < out.size; ++size) {
    const std::uint64_t i = out.first + size;
    event_clock clock = clock_;
    event_tally tally = tally_;
    const checked_event event =
        check_event(op_, events_.t[i], events_.x[i], events_.y[i], events_.p[i], clock, tally);
    if (event.fault.kind != fault_kind::none) {
      fault_ = event.fault;
      fault_.index = num_confirmed_ + size;
      break;
    }
    if (size == 0) out.base_us = event.time_us;
    if (event.time_us - out.base_us > INT32_MAX) break;

    clock_ = clock;
    tally_ = tally;
    const std::int32_t offset = event.on ? rule_.on_offset : rule_.off_offset;
    const checked_event placed = moved(mover_, event);
    out.cells[size] = placed.kept ? static_cast<std::int32_t>(placed.pixel) + offset : dropped_cell;
    out.times[size] = static_cast<std::int32_t>(event.time_us - out.base_us);
  }
  out.size = size;
  out.has_dropped = true;
}

}  // namespace densefold::detail::cpu
