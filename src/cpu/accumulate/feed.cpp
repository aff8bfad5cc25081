#include "cpu/accumulate/feed.hpp"

#include <algorithm>
#include <memory>
#include <span>
#include <utility>

#include "cpu/accumulate/input.hpp"

namespace densefold::detail::cpu {
namespace {

/// The staged value of the latest time before a chunk. It leaves room for steps back and forward.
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

void stager::set_input(const event_reader& events) {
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

/// Replaces each time with the running maximum. Returns whether all steps were within the limits.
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

void stager::confirm(speculative_chunk& next) {
  const std::int64_t stored_latest_us = clock_.latest_us - clock_.shift_us;
  if (next.assumed_latest_us != stored_latest_us) stage_after(stored_latest_us, next);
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

void stager::stage_one_by_one(speculative_chunk& out) {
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

constexpr std::uint64_t default_chunk_events = 16384;
constexpr std::uint64_t max_chunk_events = 1 << 20;
constexpr std::uint64_t chunks_per_thread = 4;
constexpr std::size_t pipelined_chunks = 3;

}  // namespace

event_feed::event_feed(resources& shared)
    : shared_(shared),
      chunk_events_(shared.options.chunk_events != 0
                        ? std::min(shared.options.chunk_events, max_chunk_events)
                        : default_chunk_events),
      decoder_(shared) {}

// A thread is worth waking if it gets a full round of events, or output that takes as long to
// write.
unsigned event_feed::useful_threads(std::uint64_t num_events, std::uint64_t output_bytes) const {
  constexpr std::uint64_t output_bytes_per_event = 32;
  const std::uint64_t work = num_events + output_bytes / output_bytes_per_event;
  return std::clamp<std::uint64_t>(work / (chunks_per_thread * chunk_events_), 1,
                                   std::min(shared_.pool.size(), max_bands));
}

void event_feed::begin(const accumulate_operation& op, const pixel_mover& mover,
                       unsigned num_threads) {
  stager_.begin(op, mover);
  decoder_.begin();
  round_chunks_ = num_threads == 1 ? 1 : num_threads * chunks_per_thread;
  chunks_ = chunk_scratch_.reserve<speculative_chunk>(2 * round_chunks_, shared_.costs);
  staging_ =
      staging_scratch_.reserve<std::int32_t>(4 * round_chunks_ * chunk_events_, shared_.costs);
  staged_ = {};
}

void event_feed::attach(const input& in) {
  is_raw_ = is_raw(in.encoding);
  if (is_raw_) decoder_.attach(in);
  set_input(is_raw_ ? event_reader{} : reader_of(in));
}

void event_feed::set_input(const event_reader& events) {
  stager_.set_input(events);
  input_size_ = events.count;
  input_staged_ = 0;
}

/// Sets up chunk `index` of the next round, for the input's events from `first` on.
speculative_chunk& event_feed::assign_chunk(std::size_t index, std::uint64_t first) {
  const std::size_t slot = side_ * round_chunks_ + index;
  speculative_chunk& next = *std::construct_at(chunks_ + slot);
  next.cells = staging_ + 2 * slot * chunk_events_;
  next.times = next.cells + chunk_events_;
  next.first = first;
  next.size = std::min(chunk_events_, input_size_ - first);
  return next;
}

std::span<speculative_chunk> event_feed::assign_chunks() {
  if (stager_.fault().kind != fault_kind::none) return {};
  if (is_raw_ && input_staged_ == input_size_) set_input(decoder_.next());
  std::size_t used = 0;
  for (std::uint64_t first = input_staged_; used < round_chunks_ && first < input_size_;
       first += chunk_events_) {
    assign_chunk(used++, first);
  }
  return {chunks_ + side_ * round_chunks_, used};
}

/// A chunk that is cut short ends the round, since the later chunks no longer follow on from it.
std::span<speculative_chunk> event_feed::confirm(std::span<speculative_chunk> chunks) {
  std::size_t num_confirmed = 0;
  for (speculative_chunk& next : chunks) {
    const std::size_t assigned = next.size;
    stager_.confirm(next);
    input_staged_ += next.size;
    num_confirmed += next.size > 0 ? 1 : 0;
    if (next.size < assigned) break;
  }
  return chunks.first(num_confirmed);
}

/// Uses short rounds, since one of the two threads is idle for a round at each end of the input.
std::span<speculative_chunk> event_feed::decode_and_stage() {
  std::size_t used = 0;
  while (used < std::min(round_chunks_, pipelined_chunks) &&
         stager_.fault().kind == fault_kind::none) {
    if (input_staged_ == input_size_) set_input(decoder_.next_alone());
    if (input_size_ == 0) break;
    speculative_chunk& next = assign_chunk(used, input_staged_);
    stager_.stage(next);
    used += confirm({&next, 1}).size();
  }
  return {chunks_ + side_ * round_chunks_, used};
}

void event_feed::describe(outcome& result) const {
  result.tally = stager_.tally();
  result.fault = stager_.fault();
  result.words = decoder_.state();
}

}  // namespace densefold::detail::cpu
