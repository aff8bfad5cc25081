#pragma once

// Vector kernels for whole words at any alignment. They give what dispatch/operations/evt_words.hpp
// defines.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/time_bounds.hpp"
#include "dispatch/event_columns.hpp"
#include "dispatch/operations/evt_summary.hpp"
#include "dispatch/operations/evt_words.hpp"

namespace densefold::detail::cpu {

using word_bytes = std::span<const std::byte>;

/// Decodes one word with the scalar code that defines the format, for the cases that the kernels do
/// not handle. Returns the number of events.
template <class Format>
std::size_t decode_word(typename Format::word word, evt_state& state, event_columns out) {
  std::size_t count = 0;
  Format::decode(state, word, [&](std::int64_t t, auto x, auto y, auto p) {
    out.t[count] = t;
    out.x[count] = x;
    out.y[count] = y;
    out.p[count++] = p;
  });
  return count;
}

/// Returns the number of events, and writes nothing past them.
std::size_t decode_words(evt2, word_bytes words, evt_state& state, event_columns out);
std::size_t decode_words(evt3, word_bytes words, evt_state& state, event_columns out);

evt_summary<evt2> summarise_words(evt2, word_bytes words);
evt_summary<evt3> summarise_words(evt3, word_bytes words);

/// As `decoder_access::skim`. Triggers are bounded, but not counted.
std::optional<time_bounds> skim_words(evt2, word_bytes words, evt_state& state);
std::optional<time_bounds> skim_words(evt3, word_bytes words, evt_state& state);

}  // namespace densefold::detail::cpu
