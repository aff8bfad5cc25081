#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace densefold::cli {

/// Requests in the format of Mooncake's traces: `hash_ids` has an id for each block of the prompt,
/// which stands for the whole prefix up to that block's end.
struct trace {
  struct request {
    std::uint64_t first_block = 0;
    std::uint64_t num_blocks = 0;
    std::uint64_t input_length = 0;  ///< In tokens, where the last block may be partial.
  };

  std::vector<request> requests;
  std::vector<std::uint64_t> ids;  ///< Of all requests in turn, renumbered from 0 without gaps.
  std::uint64_t num_distinct = 0;

  std::span<const std::uint64_t> ids_of(const request& each) const {
    return std::span(ids).subspan(each.first_block, each.num_blocks);
  }
};

/// Warns if `input_length`s do not suit `block_tokens`. A line may lack one unless `needs_lengths`.
trace read_trace(const std::string& path, std::uint64_t block_tokens, bool needs_lengths);

}  // namespace densefold::cli
