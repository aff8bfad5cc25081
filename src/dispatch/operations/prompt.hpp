#pragma once

// The fold by an engine's rules. Here a *chunk* is one step of the alignment: a whole number of
// every group's blocks. So the lengths to choose among are 0 to `num_chunks`, as in the plain fold.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/host_device.hpp"
#include "densefold/bitmap/shape.hpp"

namespace densefold::detail {

/// Longer than any request, and safe to add to an index.
inline constexpr std::uint64_t endless_window = std::uint64_t{1} << 62;

/// What a group needs. Lengths here are in its own blocks.
struct group_rule {
  std::uint64_t block_tokens = 1;         ///< At least 1.
  std::uint64_t blocks_per_chunk = 1;     ///< `chunk_tokens / block_tokens`, which is exact.
  std::uint64_t window = endless_window;  ///< From 1 to `endless_window`.
  /// 1 if the window starts afresh at each multiple of itself, and 0 if it slides.
  std::uint32_t restarts = 0;
  /// 1 if a length above 0 also needs the block that follows it, else 0. Not with `restarts`.
  std::uint32_t look_ahead = 0;

  bool operator==(const group_rule&) const = default;

  constexpr bool is_full() const { return window == endless_window; }
  DENSEFOLD_HOST_DEVICE constexpr bool needs_nothing() const { return window == restarts; }

  /// A length needs the blocks from this one up to itself.
  constexpr std::uint64_t first_needed(std::uint64_t length) const {
    return length - (restarts != 0 ? length % window : std::min(length, window));
  }

  /// A miss at `block` rules out the lengths above `block`, up to and including this one.
  DENSEFOLD_HOST_DEVICE constexpr std::uint64_t last_ruled_out(std::uint64_t block) const {
    return block + (restarts != 0 ? window - 1 - block % window : window);
  }
};

/// The prompts lie in order and apart, in `found` and in `servable`.
struct prompt_request {
  std::uint64_t num_tokens = 0;  ///< At most 2^60.
  /// The longest length to try. Every block that it needs, look-ahead included, is in the prompt.
  std::uint64_t num_chunks = 0;
  std::uint64_t offset_bytes = 0;  ///< Where its bits start in `found`: a multiple of 8.
  /// Where its servable set starts: `num_chunks` bits, padded with zeros to a whole word.
  std::uint64_t servable_word = 0;
};

/// Finds the hit of each prompt. A single prompt is a batch of one.
///
/// The one push is `found`, a single buffer at any alignment. Padding is ignored, and the last
/// prompt needs none. No output overlaps an input.
struct prompt_operation {
  enum argument : std::size_t {
    rules,     ///< A `group_rule` for each group, on the host.
    requests,  ///< A `prompt_request` for each prompt, on the host.
    hits,      ///< Written: a uint64 for each prompt, in tokens.
    servable,  ///< Written, unless empty: words. Bit L - 1 of a set is for L chunks.
  };

  std::uint64_t num_groups = 0;    ///< At least 1.
  std::uint64_t num_ranks = 0;     ///< At least 1.
  std::uint64_t chunk_tokens = 0;  ///< From 1 to 2^60.
  /// `chunk_major` only if all groups have one block size.
  bitmap::layout layout = bitmap::layout::group_major;
};

/// Where one group's keys are, among a prompt's bits.
struct group_keys {
  std::uint64_t first_bit;
  std::uint64_t block_stride;
  std::uint64_t rank_stride;

  DENSEFOLD_HOST_DEVICE constexpr std::uint64_t position(std::uint64_t block,
                                                         std::uint64_t rank) const {
    return first_bit + block * block_stride + rank * rank_stride;
  }
};

/// Gives the keys of each group in turn.
class key_walk {
 public:
  DENSEFOLD_HOST_DEVICE constexpr key_walk(const prompt_operation& op, std::uint64_t num_tokens)
      : op_(op), num_tokens_(num_tokens) {}

  DENSEFOLD_HOST_DEVICE constexpr group_keys next(const group_rule& rule) {
    const std::uint64_t first_bit = next_bit_;
    if (op_.layout == bitmap::layout::chunk_major) {
      next_bit_ += op_.num_ranks;
      return {first_bit, op_.num_groups * op_.num_ranks, 1};
    }
    const std::uint64_t num_blocks = num_tokens_ / rule.block_tokens;
    if (op_.layout == bitmap::layout::group_major) {
      next_bit_ += num_blocks * op_.num_ranks;
      return {first_bit, op_.num_ranks, 1};
    }
    const std::uint64_t row_bits = (num_blocks + 7) / 8 * 8;
    next_bit_ += row_bits * op_.num_ranks;
    return {first_bit, 1, row_bits};
  }

 private:
  const prompt_operation& op_;
  std::uint64_t num_tokens_;
  std::uint64_t next_bit_ = 0;
};

}  // namespace densefold::detail
