#pragma once

// The fold of prompts against every worker of a fleet. Chunks and rules are as in prompt.hpp.

#include <cstddef>
#include <cstdint>

#include "base/host_device.hpp"
#include "dispatch/operations/prompt.hpp"

namespace densefold::detail {

inline constexpr std::uint64_t max_workers = std::uint64_t{1} << 20;

/// The workers that hold a block. Most blocks are on few workers, so this lists up to three itself.
/// For more it names a *mask*: some words, in which bit w is for worker w.
struct holders {
  static constexpr std::uint64_t mask_flag = std::uint64_t{1} << 63;
  static constexpr unsigned field_bits = 21;

  /// With the top bit set, the rest is a mask's number. Otherwise it is a list of fields, from the
  /// lowest, each a worker's number plus 1.
  std::uint64_t word = 0;

  static constexpr holders in_mask(std::uint64_t number) { return {mask_flag | number}; }

  DENSEFOLD_HOST_DEVICE constexpr bool is_empty() const { return word == 0; }
  DENSEFOLD_HOST_DEVICE constexpr bool is_mask() const { return (word & mask_flag) != 0; }
  DENSEFOLD_HOST_DEVICE constexpr std::uint64_t mask_number() const { return word & ~mask_flag; }

  /// Of a list.
  /// @{
  DENSEFOLD_HOST_DEVICE constexpr std::uint64_t first() const {
    return word % (std::uint64_t{1} << field_bits) - 1;
  }
  DENSEFOLD_HOST_DEVICE constexpr holders rest() const { return {word >> field_bits}; }
  constexpr bool is_full() const { return !rest().rest().is_empty(); }
  constexpr holders with(std::uint64_t worker) const { return {word << field_bits | (worker + 1)}; }
  /// @}

  DENSEFOLD_HOST_DEVICE constexpr bool has(std::uint64_t worker, const std::uint64_t* masks,
                                           std::uint64_t mask_words) const {
    if (is_mask()) return (masks[mask_number() * mask_words + worker / 64] >> worker % 64 & 1) != 0;
    return first() == worker || rest().first() == worker || rest().rest().first() == worker;
  }
};

struct fleet_request {
  std::uint64_t num_chunks = 0;   ///< The longest length to try.
  std::uint64_t first_block = 0;  ///< The prompts lie in order in `blocks`, with no gaps.
};

/// How many of a group's blocks decide among the lengths up to `num_chunks`.
DENSEFOLD_HOST_DEVICE constexpr std::uint64_t deciding_blocks(const group_rule& rule,
                                                              std::uint64_t num_chunks) {
  return num_chunks == 0 ? 0 : num_chunks * rule.blocks_per_chunk + rule.look_ahead;
}

/// Finds each worker's hit for each prompt.
///
/// The one push is the masks, aligned to 8. Their spare bits are ignored. They may be in any order,
/// and need not all be used, so a backend on the host can read those of an index where they lie.
struct fleet_operation {
  enum argument : std::size_t {
    rules,     ///< A `group_rule` for each group, on the host.
    requests,  ///< A `fleet_request` for each prompt, on the host.
    blocks,    ///< On the host: for each prompt and group, the `holders` of its `deciding_blocks`.
    hits,      ///< Written: for each prompt, a uint64 for each worker, in tokens.
  };

  std::uint64_t num_groups = 0;    ///< At least 1.
  std::uint64_t num_workers = 0;   ///< From 1 to `max_workers`.
  std::uint64_t chunk_tokens = 0;  ///< From 1 to 2^60.
  std::uint64_t num_masks = 0;

  DENSEFOLD_HOST_DEVICE constexpr std::uint64_t mask_words() const {
    return (num_workers + 63) / 64;
  }
};

}  // namespace densefold::detail
