#pragma once

#include <cstdint>

#include "densefold/memory.hpp"

#pragma GCC visibility push(default)
namespace densefold::events {

/// What Prophesee's cameras send, and their RAW files hold after the header.
enum class raw_format : std::uint8_t { evt2, evt3 };

/// Borrowed bytes of a camera's stream, with no header. They may begin and end inside a word, and
/// must be memory that the host can read. A GPU is sent them as they are, and decodes them.
struct raw_view {
  raw_format format = raw_format::evt3;
  bytes_view bytes{};
};

/// An edge of an external signal, as the camera saw it.
struct trigger {
  std::int64_t t = 0;  ///< Microseconds, on the clock of the events.
  std::uint8_t channel = 0;
  bool is_rising = false;

  bool operator==(const trigger&) const = default;
};

/// What raw words held besides the events that they gave.
struct raw_tally {
  std::uint64_t triggers = 0;         ///< Edges of external signals.
  std::uint64_t unplaced_events = 0;  ///< Events with no time, row or column base before them.
  std::uint64_t clock_setbacks = 0;   ///< The clock's upper bits fell, by too little for a wrap.
  std::uint64_t runaway_events = 0;   ///< Damaged vectors carried x past 65535, where it was held.

  bool operator==(const raw_tally&) const = default;
};

}  // namespace densefold::events
#pragma GCC visibility pop
