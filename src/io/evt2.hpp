#pragma once

#include "io/evt.hpp"

namespace densefold::detail {

/// All that carries over from one EVT2 word to the next.
struct evt2_state {
  using word = std::uint32_t;

  time_high<28> high{};
  evt_tally tally{};
};

/// Appends the events of `words`, any whole number of them, to `events`.
void decode(evt2_state& state, std::string_view words, events::table& events);

}  // namespace densefold::detail
