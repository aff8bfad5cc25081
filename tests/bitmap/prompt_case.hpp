#pragma once

#include <cstdint>
#include <vector>

#include "densefold/bitmap.hpp"

namespace densefold::test {

/// For each group, for each block, the ranks that are missing, as bits.
using lost_ranks = std::vector<std::vector<std::uint64_t>>;

/// A prompt with its right answers.
struct prompt_case {
  bitmap::prompt asked;
  bitmap::bits found;
  bitmap::explanation why{};
  std::vector<bitmap::block_range> retained{};
};

/// The rules by brute force, in tokens. It shares nothing with the library, not even a `model`.
/// `options` has its alignment filled in, and at most 64 ranks.
prompt_case solve(const std::vector<bitmap::group>& groups, const bitmap::model_options& options,
                  const bitmap::prompt& asked, const lost_ranks& lost);

}  // namespace densefold::test
