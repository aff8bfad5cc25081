#pragma once

// Turns a checked call into an operation and its buffers, for the dispatcher.

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "base/bit_words.hpp"
#include "bitmap/checks.hpp"
#include "densefold/bitmap/bits.hpp"
#include "densefold/bitmap/model.hpp"
#include "densefold/bitmap/shape.hpp"
#include "dispatch/dispatcher.hpp"
#include "dispatch/operations/prompt.hpp"

namespace densefold::detail {

inline buffer to_read(const bitmap::view& source) {
  return to_read(source.data(), source.size_bytes(), source.memory());
}

inline buffer to_write(const bitmap::mutable_view& target) {
  return to_write(target.data(), target.size_bytes(), target.memory());
}

/// Only for a part of a bitmap that is known to be writable.
inline bitmap::mutable_view as_mutable(const bitmap::view& part) {
  return {const_cast<std::byte*>(part.data()), part.size(), part.memory()};
}

inline fold_operation describe(const bitmap::shape& request, fold_steps steps,
                               std::uint64_t hit = 0) {
  return {.num_chunks = request.num_chunks,
          .num_groups = request.windows.size(),
          .num_ranks = request.num_ranks,
          .hit = std::min(hit, request.num_chunks),
          .layout = request.layout,
          .steps = steps};
}

/// In the order of `fold_operation::argument`, for one request.
inline std::array<buffer, 4> arguments_for(const bitmap::shape& request,
                                           const bitmap::mutable_view& output) {
  return {to_read(request.windows.data(), request.windows.size() * sizeof(std::int64_t)),
          to_read(nullptr, 0), to_write(nullptr, 0), to_write(output)};
}

inline bitmap::bits new_output(context& ctx, const char* call, std::uint64_t num_bits,
                               memory_kind memory) {
  dispatcher::of(ctx).admit_output(call, bytes_for(num_bits));
  return bitmap::bits::uninitialized(ctx, num_bits, memory);
}

/// The implementation of `bitmap::model`.
struct model_plan {
  struct block_size {
    std::uint64_t tokens = 0;
    std::uint64_t num_rows = 0;  ///< The total ranks of all groups with this block size.
  };

  std::vector<bitmap::group> groups;
  bitmap::model_options options;
  prompt_operation op;
  std::vector<group_rule> rules;
  std::vector<block_size> block_sizes;
  /// The largest block size of a group with look-ahead, or 0.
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

  /// The cap and the look-ahead limit which lengths are tried. They are never applied to a hit
  /// after it is found.
  std::uint64_t chunks_to_try(std::uint64_t num_tokens, std::uint64_t cap_tokens) const {
    const std::uint64_t reach = std::min(num_tokens, cap_tokens);
    return quick_divide(reach - std::min(reach, look_ahead_tokens), op.chunk_tokens);
  }
};

inline void require_group(const char* call, const model_plan& plan, std::size_t group) {
  if (group >= plan.groups.size()) {
    fail<argument_error>(during(call), "there is no group ", group, " among ", plan.groups.size());
  }
}

}  // namespace densefold::detail
