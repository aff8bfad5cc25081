#include "cuda/events/survey.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "cuda/runtime/memory.hpp"

namespace densefold::detail::cuda {

void survey_engine::begin(const survey_operation& op, buffers arguments) {
  op_ = op;
  place_ = place::undecided;
  on_host_.begin(op, arguments);
}

survey_engine::place survey_engine::place_for(const input& in) const {
  if (std::ranges::none_of(in.parts, [](const buffer& part) { return is_resident(part.memory); })) {
    return place::host;
  }
  // Managed events that cannot stay on the device would cross the bus twice.
  std::uint64_t managed_bytes = 0;
  for (const buffer& part : in.parts) {
    if (part.memory != memory_kind::managed) return place::device;
    managed_bytes += part.size_bytes;
  }
  const bool can_stay = managed_bytes <= device_.scratch().budget_bytes() / 2;
  return device_.is_in_managed_mode() && !can_stay ? place::host : place::device;
}

void survey_engine::push(const input& in) {
  if (count_items(in) == 0) return;
  if (place_ == place::undecided) {
    place_ = place_for(in);
    if (place_ == place::device) {
      device_.scratch().fit(workspace::term::lasting, {"a survey of events"},
                            [&](arrangement& memory, std::uint64_t) { feed_.arrange(memory); });
      feed_.begin(false);
    }
  }
  if (place_ == place::host) {
    if (std::ranges::count(in.parts, memory_kind::device, &buffer::memory) > 0) {
      fail<argument_error>("cuda: a survey cannot move to the device midway");
    }
    // The backend has waited already if any of the input is pageable.
    if (!has_pageable_part(in)) device_.wait_for_work();
    return on_host_.push(in);
  }
  feed_.lend(in);
  while (const std::optional<event_chunk> chunk = feed_.next()) {
    if (op_.wants_extent) {
      find_extent(device_, *chunk, feed_.state());
    } else if (may_restart()) {
      find_tile_starts(device_, *chunk, op_.rules, feed_.state(), feed_.tile_starts());
    } else {
      find_latest(device_, *chunk, op_.rules, feed_.state());
    }
    feed_.run_ahead();
  }
}

void survey_engine::finish(outcome& result) {
  if (place_ != place::device) return on_host_.finish(result);
  const stream_state& state = feed_.read_state();
  const std::int64_t latest_us = may_restart() ? state.clock.latest_us : signed_time(state.max_t);
  result.survey = {state.first_us, latest_us, static_cast<std::int64_t>(state.max_x),
                   static_cast<std::int64_t>(state.max_y)};
}

}  // namespace densefold::detail::cuda
