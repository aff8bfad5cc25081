#pragma once

// The fold of prompts against every worker of a fleet. Chunks and rules are as in prompt.hpp.

#include <cstddef>
#include <cstdint>

#include "base/host_device.hpp"
#include "dispatch/operations/prompt.hpp"

namespace densefold::detail {

inline constexpr std::uint64_t max_workers = std::uint64_t{1} << 20;

struct fleet_request {
  std::uint64_t num_chunks = 0;  ///< The longest length to try.
  std::uint64_t first_mask = 0;  ///< The prompts' masks lie in order, with no gaps.
};

/// How many of a group's blocks decide among the lengths up to `num_chunks`.
DENSEFOLD_HOST_DEVICE constexpr std::uint64_t deciding_blocks(const group_rule& rule,
                                                              std::uint64_t num_chunks) {
  return num_chunks == 0 ? 0 : num_chunks * rule.blocks_per_chunk + rule.look_ahead;
}

/// Finds each worker's hit for each prompt.
///
/// A *mask* is `mask_words()` words, in which bit w is set if worker w has a block. Its spare bits
/// are ignored. The one push is a buffer of masks, aligned to 8. It has, for each prompt and then
/// for each group, a mask for each of the `deciding_blocks`.
struct fleet_operation {
  enum argument : std::size_t {
    rules,     ///< A `group_rule` for each group, on the host.
    requests,  ///< A `fleet_request` for each prompt, on the host.
    hits,      ///< Written: for each prompt, a uint64 for each worker, in tokens.
  };

  std::uint64_t num_groups = 0;    ///< At least 1.
  std::uint64_t num_workers = 0;   ///< From 1 to `max_workers`.
  std::uint64_t chunk_tokens = 0;  ///< From 1 to 2^60.

  DENSEFOLD_HOST_DEVICE constexpr std::uint64_t mask_words() const {
    return (num_workers + 63) / 64;
  }
};

}  // namespace densefold::detail
