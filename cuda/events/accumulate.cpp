#include "cuda/events/accumulate.hpp"

namespace densefold::detail::cuda {

void accumulate_engine::begin(const accumulate_operation& op, buffers arguments) {
  op_ = op;
  knows_of_fault_ = false;
  planes_.begin(op, arguments[accumulate_operation::slices].as<const slice>(),
                arguments[accumulate_operation::output]);
  feed_.begin();
}

void accumulate_engine::push(const input& in) {
  if (knows_of_fault_) return;
  feed_.push(in, [&](const event_chunk& chunk) {
    add_chunk(chunk);
    return !knows_of_fault_;
  });
}

void accumulate_engine::add_chunk(const event_chunk& chunk) {
  stream_state* const state = feed_.state();
  event_clock* const clocks = feed_.tile_clocks();
  find_tile_clocks(device_, chunk, op_.rules, state, clocks);
  scatter_pass first_pass = planes_.pass_from(0);
  first_pass.inspects = true;
  scatter_events(device_, chunk, first_pass, clocks, state);
  describe_fault(device_, chunk, op_, clocks, state);
  if (!planes_.has_waiting_outputs()) return;

  auto last_key = static_cast<std::int64_t>(chunk.first_index + chunk.events.count - 1);
  if (op_.axis == slice_axis::time) {
    const stream_state& seen = feed_.read_state();
    knows_of_fault_ = seen.fault.kind != fault_kind::none;
    if (knows_of_fault_) return;
    last_key = seen.clock.latest_us;
  }
  for (std::uint64_t reached = planes_.live_end(); planes_.make_room_for(last_key);
       reached = planes_.live_end()) {
    scatter_events(device_, chunk, planes_.pass_from(reached), clocks, state);
  }
}

void accumulate_engine::finish(outcome& result) {
  if (!knows_of_fault_) planes_.finish_all();
  const stream_state& state = feed_.read_state();
  result.fault = state.fault;
  result.tally = {.outside_sensor = state.tally[tallied::outside_sensor],
                  .outside_windows = state.tally[tallied::outside_windows],
                  .odd_polarity = state.tally[tallied::odd_polarity],
                  .time_held = state.tally[tallied::time_held],
                  .time_dropped = state.tally[tallied::time_dropped],
                  .clock_restarts = state.tally[tallied::clock_restarts]};
}

}  // namespace densefold::detail::cuda
