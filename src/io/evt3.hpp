#pragma once

#include "io/evt.hpp"

namespace densefold::detail {

/// All that carries over from one EVT3 word to the next.
struct evt3_state {
  using word = std::uint16_t;

  time_high<12> high{};
  std::uint32_t low = 0;
  std::uint32_t row = 0;
  std::uint32_t base = 0;  ///< The column of the next vector's bit 0.
  std::uint32_t vector_polarity = 0;
  bool has_row = false;
  bool has_base = false;
  evt_tally tally{};
};

/// Appends the events of `words`, any whole number of them, to `events`. A column that damaged
/// vectors carry past 65535 is held there, outside every sensor, rather than wrapped back into it.
void decode(evt3_state& state, std::string_view words, events::table& events);

}  // namespace densefold::detail
