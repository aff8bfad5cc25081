#pragma once

#include <vector>

#include "core/dispatcher.hpp"
#include "events/coverage.hpp"
#include "events/event_store.hpp"
#include "events/sample_crew.hpp"
#include "events/window_plan.hpp"

namespace densefold::detail {

/// What a context's event calls keep, so that warm ones allocate nothing.
struct call_state {
  explicit call_state(dispatcher& owner) : crew(owner) {}

  static call_state& of(dispatcher& owner) { return owner.event_state<call_state>(); }

  storage unfinished;  ///< What a finisher takes.
  event_store repaired;
  std::vector<window_place> places;
  detail::coverage coverage;
  sample_crew crew;
};

}  // namespace densefold::detail
