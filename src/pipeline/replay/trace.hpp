#pragma once

#include <cstdint>
#include <iosfwd>
#include <span>
#include <string>
#include <vector>

#include "densefold/error.hpp"

// Exported for the command, but not public.
#pragma GCC visibility push(default)
namespace densefold::detail::replay {

/// Requests in the format of Mooncake's traces: `hash_ids` has an id for each block of the prompt,
/// which stands for the whole prefix up to that block's end.
struct trace {
  struct request {
    std::uint64_t first_block = 0;
    std::uint64_t num_blocks = 0;
    /// In tokens, where the last block may be partial. Where none is given, all blocks are whole.
    std::uint64_t input_length = 0;
  };

  std::vector<request> requests;
  std::vector<std::uint64_t> ids;  ///< All requests' ids in turn, renumbered from 0 without gaps.
  std::uint64_t num_distinct = 0;
  std::vector<message> warnings;

  std::span<const std::uint64_t> ids_of(const request& each) const {
    return std::span(ids).subspan(each.first_block, each.num_blocks);
  }
};

/// Reads `path`, or "-" for standard input. If there are `lines`, it reads those, and `path` only
/// names them. A line may lack an `input_length` unless `needs_lengths`.
trace read_trace(const std::string& path, std::uint64_t block_tokens, bool needs_lengths,
                 std::istream* lines = nullptr);

}  // namespace densefold::detail::replay
#pragma GCC visibility pop
