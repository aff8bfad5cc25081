#include "cuda/events/survey.hpp"

#include "core/fail.hpp"

namespace densefold::detail::cuda {

void survey_engine::begin(const survey_operation& op, buffers arguments) {
  op_ = op;
  place_ = place::undecided;
  on_host_.begin(op, arguments);
}

void survey_engine::push(const input& in) {
  if (in.events.count == 0) return;
  if (place_ == place::undecided) {
    place_ = is_resident(in) ? place::device : place::host;
    if (place_ == place::device) feed_.begin();
  }
  if (place_ == place::host) {
    if (is_resident(in)) fail<argument_error>("cuda: a stream cannot move to the device midway");
    // The caller's own work on the stream may still be writing the events.
    device_.work().wait();
    return on_host_.push(in);
  }
  feed_.push(in, [&](const event_chunk& chunk) {
    if (op_.wants_extent) {
      find_extent(device_, chunk, feed_.state());
    } else {
      find_tile_clocks(device_, chunk, op_.rules, feed_.state(), feed_.tile_clocks());
    }
    return true;
  });
}

void survey_engine::finish(outcome& result) {
  if (place_ != place::device) return on_host_.finish(result);
  const stream_state& state = feed_.read_state();
  result.survey = {state.first_us, state.clock.latest_us, feed_.events_seen(),
                   static_cast<std::int64_t>(state.max_x), static_cast<std::int64_t>(state.max_y)};
}

}  // namespace densefold::detail::cuda
