#pragma once

#include <cstdint>
#include <vector>

#include "base/bit_words.hpp"
#include "bitmap/checks.hpp"
#include "densefold/bitmap/model.hpp"
#include "dispatch/operations/prompt.hpp"

namespace densefold::detail {

/// What a `bitmap::model` is inside.
struct model_plan {
  struct block_size {
    std::uint64_t tokens = 0;
    std::uint64_t num_rows = 0;  ///< The ranks of all groups that have it.
  };

  std::vector<bitmap::group> groups;
  bitmap::model_options options;
  prompt_operation op;
  std::vector<group_rule> rules;
  std::vector<block_size> block_sizes;
  /// Of the largest block with look-ahead, or 0.
  std::uint64_t look_ahead_tokens = 0;

  static const model_plan& of(const bitmap::model& owner) { return *owner.plan_; }

  std::uint64_t num_bits(const char* call, std::uint64_t num_tokens) const {
    if (num_tokens > bitmap::max_bits) {
      fail<limit_error>(during(call), num_tokens, " tokens pass the fixed limit of 2^60");
    }
    std::uint64_t total = 0;
    for (const block_size& each : block_sizes) {
      total +=
          checked_num_bits(call, quick_divide(num_tokens, each.tokens), each.num_rows, op.layout);
      require_within_limit(call, total);
    }
    return total;
  }
};

}  // namespace densefold::detail
