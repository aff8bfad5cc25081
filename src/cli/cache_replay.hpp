#pragma once

#include <cstdint>
#include <vector>

#include "cli/trace.hpp"
#include "densefold/bitmap/model.hpp"
#include "densefold/context.hpp"

namespace densefold::cli {

struct replay_setup {
  const trace& requests;
  std::uint64_t block_tokens;   ///< Of the trace. It divides every group's block.
  const bitmap::model& served;  ///< In `layout::group_major`.
  bool caps_hits;               ///< At `input_length` - 1.
};

struct replay_result {
  std::uint64_t hit_blocks = 0;  ///< In the trace's blocks.
  std::uint64_t held_entries = 0;
  std::vector<std::uint64_t> fold_ns{};  ///< For each request, in ascending order.
};

/// Runs the requests in turn through an LRU cache of `capacity` entries, each of which is one block
/// of one group. Looking up uses none. A request then uses those that its hit retains and all that
/// come after the hit, from the prompt's end to its start, so that a prefix outlives its tail.
replay_result replay_through_cache(context& ctx, const replay_setup& setup, std::uint64_t capacity);

}  // namespace densefold::cli
