#pragma once

#include <optional>

#include "core/evt_words.hpp"
#include "core/time_bounds.hpp"
#include "densefold/events/decoder.hpp"

// Exported for densefold::io, but not public.
#pragma GCC visibility push(default)
namespace densefold::detail {

/// What it takes to index a file of raw words, and to decode it from the middle.
struct decoder_access {
  static evt_state& state_of(const events::decoder& decoder);

  /// Passes whole words without decoding them, and bounds their times. Gives and
  /// does nothing if only decoding can tell, as at the stream's start or where its clock falls.
  static std::optional<time_bounds> skim(events::decoder& decoder, bytes_view words);
};

}  // namespace densefold::detail
#pragma GCC visibility pop
