#include "cuda/stream.hpp"

#include <algorithm>

#include "base/types.hpp"

namespace densefold::detail::cuda {
namespace {

bool may_saturate(const accumulate_operation& op, std::uint64_t num_events) {
  return op.accumulator == accumulator::count &&
         visit_output(op.output_type, [&]<class Out>(Out) { return num_events > max_count<Out>; });
}

/// Each open slice needs a plane. A `weighted` slice also adds to the next slice's plane.
std::uint64_t planes_for(const accumulate_operation& op, std::uint64_t num_open) {
  if (op.accumulator == accumulator::count || num_open == 0) return num_open;
  return op.accumulator == accumulator::weighted ? 2 : 1;
}

}  // namespace

void stream_engine::begin(const accumulate_operation& op, const buffer& output,
                          std::uint64_t first_index) {
  op_ = op;
  num_opened_ = 0;
  clock_.reset();
  fault_ = {};
  num_taken_ = valid_end_ = first_index;
  saturated_ = 0;
  pause_.reset();

  planes_.set_outputs(op, plane_ring::endless, output);
  device_.scratch().fit(workspace::lifetime::per_operation,
                        {"the planes of the windows that are open"},
                        [&](arrangement& memory, std::uint64_t) {
                          feed_.arrange(memory);
                          planes_.arrange(memory, planes_for(op, op.slots));
                        });
  planes_.start();
  feed_.begin(true, first_index);
}

void stream_engine::push(const input& in) {
  if (fault_.kind != fault_kind::none) return;
  feed_.attach(in);
  tile_starts_ = start_scratch_.reserve<tile_start>(feed_.max_tile_starts(), device_.costs());
}

void stream_engine::step(const open_step& next, outcome&) {
  if (num_opened_ == planes_.num_finished()) first_in_open_ = num_taken_;
  newest_slice_ = next.opened;
  ++num_opened_;
}

void stream_engine::step(const close_step&, outcome& result) {
  planes_.finish_until(planes_.num_finished() + 1, {.is_open = true, .open = newest_slice_},
                       feed_.state());
  planes_.flush();
  if (may_saturate(op_, num_taken_ - first_in_open_)) {
    saturated_ = feed_.read_state().saturated;
  } else {
    device_.wait_for_work();
  }
  result.tally.saturated = saturated_;
}

void stream_engine::step(const tick_step& next, outcome&) {
  if (!clock_) clock_ = event_clock::starting_at(next.now_us);
  clock_->tick(next.now_us);
  feed_.set_clock(*clock_);
}

void stream_engine::step(const take_step& next, outcome& result) {
  while (num_taken_ < valid_end_ || (fault_.kind == fault_kind::none && load_chunk())) {
    pause_ = find_pause(next.until);
    take_until(pause_ ? pause_->index : valid_end_);
    if (pause_) {
      result.position = {num_taken_, true, pause_->time_us};
      result.fault = {};
      return;
    }
  }
  // The caller is now free to reuse the input.
  feed_.stop();
  const stream_state& state = feed_.read_state();
  const event_clock clock = clock_.value_or(event_clock{});
  result.position = {num_taken_, false, clock.latest_us, clock.shift_us};
  result.fault = fault_;
  result.words = state.words;
  result.tally = tally_of(state);
  result.tally.outside_windows = 0;
}

bool stream_engine::load_chunk() {
  const std::optional<event_chunk> loaded = feed_.next();
  if (!loaded) return false;
  chunk_ = *loaded;
  feed_.inspect(chunk_, planes_.pass_over(0, 0));
  device_.download(tile_starts_, feed_.tile_starts(), (chunk_.tiles() + 1) * sizeof *tile_starts_);
  const stream_state& state = feed_.read_state();
  clock_ = state.clock;
  fault_ = state.fault;
  valid_end_ = std::min(chunk_.first_index + chunk_.events.count, state.first_faulty);
  return true;
}

std::uint64_t stream_engine::tile_of(std::uint64_t index) const {
  return (index - chunk_.first_index) / tile_events;
}

event_chunk stream_engine::tiles_from(std::uint64_t tile, std::uint64_t end) const {
  const std::uint64_t skipped = tile * tile_events;
  event_chunk rest = chunk_;
  for (field_reader* field : {&rest.events.t, &rest.events.x, &rest.events.y, &rest.events.p}) {
    field->first += skipped * field->stride;
  }
  rest.first_index += skipped;
  rest.events.count = end - rest.first_index;
  return rest;
}

std::optional<located_event> stream_engine::find_pause(std::int64_t until) {
  if (num_taken_ == valid_end_) return std::nullopt;
  const bool by_time = op_.axis == slice_axis::time;
  const auto key_of = [by_time](const located_event& event) {
    return by_time ? event.time_us : static_cast<std::int64_t>(event.index);
  };
  // An empty window needs no kernel launch.
  if (pause_ && key_of(*pause_) >= until) return pause_;

  const auto ends_too_early = [&](std::uint64_t tile) {
    const std::uint64_t end = std::min(chunk_.first_index + (tile + 1) * tile_events, valid_end_);
    // The clock after a fault may hold anything.
    if (end == valid_end_ && fault_.kind != fault_kind::none) return false;
    return key_of({end - 1, tile_starts_[tile + 1].clock.latest_us}) < until;
  };
  std::uint64_t tile = tile_of(num_taken_);
  const std::uint64_t last_tile = tile_of(valid_end_ - 1);
  while (tile <= last_tile && ends_too_early(tile)) ++tile;
  if (tile > last_tile) return std::nullopt;

  const std::uint64_t end = std::min(chunk_.first_index + (tile + 1) * tile_events, valid_end_);
  find_key(device_, tiles_from(tile, end), op_, num_taken_, until, feed_.tile_starts() + tile,
           feed_.state());
  const located_event found = feed_.read_state().found;
  return found.index < end ? std::optional(found) : std::nullopt;
}

void stream_engine::take_until(std::uint64_t end) {
  const std::uint64_t oldest = planes_.num_finished();
  if (end > num_taken_ && num_opened_ > oldest) {
    scatter_pass pass = planes_.pass_over(oldest, oldest + planes_for(op_, num_opened_ - oldest));
    pass.slices = {.is_open = true, .open = newest_slice_};
    pass.from_index = num_taken_;
    const std::uint64_t tile = tile_of(num_taken_);
    scatter_events(device_, tiles_from(tile, end), pass, feed_.tile_starts() + tile, feed_.state());
  }
  num_taken_ = end;
}

}  // namespace densefold::detail::cuda
