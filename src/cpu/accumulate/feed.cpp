#include "cpu/accumulate/feed.hpp"

#include <algorithm>
#include <memory>
#include <span>
#include <utility>

#include "cpu/accumulate/input.hpp"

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

namespace {

constexpr std::uint64_t default_piece_events = 16384;
constexpr std::uint64_t max_piece_events = 1 << 20;
constexpr std::uint64_t pieces_per_thread = 4;
constexpr std::size_t relay_pieces = 3;

}  // namespace

piece_feed::piece_feed(resources& shared)
    : shared_(shared),
      piece_events_(shared.options.chunk_events != 0
                        ? std::min(shared.options.chunk_events, max_piece_events)
                        : default_piece_events),
      decoder_(shared) {}

// A thread is worth waking for a full round's share of events, or of output as costly.
unsigned piece_feed::useful_threads(std::uint64_t num_events, std::uint64_t output_bytes) const {
  constexpr std::uint64_t output_bytes_per_event = 32;
  const std::uint64_t work = num_events + output_bytes / output_bytes_per_event;
  return std::clamp<std::uint64_t>(work / (pieces_per_thread * piece_events_), 1,
                                   std::min(shared_.pool.size(), max_bands));
}

void piece_feed::begin(const accumulate_operation& op, const pixel_mover& mover,
                       unsigned num_threads) {
  stager_.begin(op, mover);
  decoder_.begin();
  round_pieces_ = num_threads == 1 ? 1 : num_threads * pieces_per_thread;
  drafts_ = draft_scratch_.reserve<draft>(2 * round_pieces_, shared_.costs);
  staging_ =
      staging_scratch_.reserve<std::int32_t>(4 * round_pieces_ * piece_events_, shared_.costs);
  staged_ = {};
}

void piece_feed::lend(const input& in) {
  is_raw_ = is_raw(in.encoding);
  if (is_raw_) decoder_.attach(in);
  start_block(is_raw_ ? event_reader{} : reader_of(in));
}

void piece_feed::start_block(const event_reader& events) {
  stager_.start_block(events);
  block_size_ = events.count;
  block_staged_ = 0;
}

/// Makes a piece of the next round from the block's events that begin at `first`.
draft& piece_feed::assign_draft(std::size_t index, std::uint64_t first) {
  const std::size_t slot = side_ * round_pieces_ + index;
  draft& next = *std::construct_at(drafts_ + slot);
  next.cells = staging_ + 2 * slot * piece_events_;
  next.times = next.cells + piece_events_;
  next.first = first;
  next.size = std::min(piece_events_, block_size_ - first);
  return next;
}

std::span<draft> piece_feed::assign_drafts() {
  if (stager_.fault().kind != fault_kind::none) return {};
  if (is_raw_ && block_staged_ == block_size_) start_block(decoder_.next());
  std::size_t used = 0;
  for (std::uint64_t first = block_staged_; used < round_pieces_ && first < block_size_;
       first += piece_events_) {
    assign_draft(used++, first);
  }
  return {drafts_ + side_ * round_pieces_, used};
}

/// A piece that comes out short ends the round, since those after it no longer follow on.
std::span<draft> piece_feed::confirm(std::span<draft> drafts) {
  std::size_t num_confirmed = 0;
  for (draft& next : drafts) {
    const std::size_t assigned = next.size;
    stager_.confirm(next);
    block_staged_ += next.size;
    num_confirmed += next.size > 0 ? 1 : 0;
    if (next.size < assigned) break;
  }
  return drafts.first(num_confirmed);
}

/// Short rounds, since at each end of an input one of the two threads waits for a round.
std::span<draft> piece_feed::decode_and_stage() {
  std::size_t used = 0;
  while (used < std::min(round_pieces_, relay_pieces) && stager_.fault().kind == fault_kind::none) {
    if (block_staged_ == block_size_) start_block(decoder_.next_alone());
    if (block_size_ == 0) break;
    draft& next = assign_draft(used, block_staged_);
    stager_.write(next);
    used += confirm({&next, 1}).size();
  }
  return {drafts_ + side_ * round_pieces_, used};
}

void piece_feed::describe(outcome& result) const {
  result.tally = stager_.tally();
  result.fault = stager_.fault();
  result.words = decoder_.state();
}

}  // namespace densefold::detail::cpu
