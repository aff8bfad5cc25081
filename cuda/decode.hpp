#pragma once

// The kernels that decode raw words. Each function queues kernels on the work stream, and all
// pointers are to device memory.

#include <cstdint>

#include "cuda/runtime/gpu.hpp"
#include "cuda/runtime/sizes.hpp"
#include "dispatch/operations/evt_words.hpp"

namespace densefold::detail::cuda {

/// What the kernels carry from chunk to chunk. It starts as zeros.
struct decoder_state {
  evt_state words;
  std::uint64_t events_in_words = 0;  ///< The number of events in the latest `word_chunk`.
};

inline constexpr unsigned raw_words_per_thread = 16;
inline constexpr unsigned tile_words = raw_words_per_thread * block_threads;
inline constexpr unsigned max_summary_bytes = 48;

struct word_tile_start {
  evt_state words;
  unsigned first_event = 0;  ///< Counted from the start of the chunk.
};

/// From 1 to 2^28 consecutive raw words, at any alignment, with scratch for their tiles.
struct word_chunk {
  encoding format = encoding::evt3;
  const std::byte* first = nullptr;
  std::uint64_t count = 0;
  std::byte* summaries = nullptr;
  word_tile_start* tile_starts = nullptr;  ///< One for each tile, and one more for the end.

  DENSEFOLD_HOST_DEVICE constexpr std::uint64_t tiles() const {
    return divide_up(count, tile_words);
  }
};

/// 16 bytes and aligned, so that one store instruction writes it.
struct alignas(16) decoded_event {
  std::int64_t t;
  std::uint16_t x, y;
  std::uint32_t p;
};

/// Room for `count` of a `word_chunk`'s events, from its event `first` on.
struct decoded_range {
  std::uint64_t first = 0;
  std::uint64_t count = 0;
  decoded_event* events = nullptr;
};

/// Writes the chunk's `tile_starts`, and advances the state's `words`, except for their tally.
void find_word_tile_starts(gpu& device, const word_chunk& words, decoder_state* state);

/// Decodes the `wanted` events. The call with `wanted.first == 0` also adds the whole chunk to the
/// tally in the state's `words`.
void decode_words(gpu& device, const word_chunk& words, const decoded_range& wanted,
                  decoder_state* state);

}  // namespace densefold::detail::cuda
