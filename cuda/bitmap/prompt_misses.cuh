#pragma once

// What misses.cuh does for a plain request, for a prompt. A piece is one chunk, of which a lane
// reads every group's blocks.

#include <cstdint>

#include "cuda/bitmap/kernels.hpp"
#include "cuda/bitmap/misses.cuh"

namespace densefold::detail::cuda {

class prompt_bits {
 public:
  __device__ prompt_bits(const found_prompts& all, const prompt_request& prompt)
      : all_(all),
        words_(all.words + prompt.offset_bytes / sizeof(std::uint64_t)),
        num_tokens_(prompt.num_tokens),
        num_chunks_(prompt.num_chunks) {}

  __device__ __forceinline__ lane_misses misses_of_tile(std::uint64_t first_chunk) const {
    lane_misses misses;
    key_walk walk(all_.op, num_tokens_);
    for (std::uint64_t group = 0; group < all_.op.num_groups; ++group) {
      const group_rule rule = all_.rules[group];
      const group_keys keys = walk.next(rule);
      if (rule.needs_nothing()) continue;
#pragma unroll
      for (unsigned i = 0; i < pieces_per_lane; ++i) {
        const std::uint64_t chunk = first_chunk + i * warp_lanes + lane_index();
        const std::uint64_t reach = chunk < num_chunks_ ? reach_of(rule, keys, chunk) : 0;
        if (reach == 0) continue;
        misses.pieces[i] = {1, portable::max(misses.pieces[i].reach, within_segment(reach))};
        misses.reach = portable::max(misses.reach, i * warp_lanes + reach);
      }
    }
    return misses;
  }

 private:
  /// How many lengths, from the chunk's own on, its blocks and its look-ahead rule out.
  __device__ std::uint64_t reach_of(const group_rule& rule, const group_keys& keys,
                                    std::uint64_t chunk) const {
    const std::uint64_t step = rule.blocks_per_chunk;
    const std::uint64_t first = chunk * step;
    const std::uint64_t past_miss = past_last_miss(keys, first, step);
    const std::uint64_t reach =
        past_miss == 0 ? 0 : (rule.last_ruled_out(first + past_miss - 1) - first) / step;
    return reach == 0 && rule.look_ahead != 0 ? past_last_miss(keys, first + step, 1) : reach;
  }

  /// Among `count` blocks from `first` on, the place of the last that lacks a rank, plus 1; or 0.
  __device__ std::uint64_t past_last_miss(const group_keys& keys, std::uint64_t first,
                                          std::uint64_t count) const {
    const std::uint64_t num_ranks = all_.op.num_ranks;
    if (keys.block_stride == 1) {
      std::uint64_t past = 0;
      for (std::uint64_t rank = 0; rank < num_ranks; ++rank) {
        past = portable::max(past, past_last_zero(keys.position(first, rank), count));
      }
      return past;
    }
    if (keys.block_stride == num_ranks) {
      return divide_up(past_last_zero(keys.position(first, 0), count * num_ranks), num_ranks);
    }
    while (count > 0 && past_last_zero(keys.position(first + count - 1, 0), num_ranks) == 0) {
      --count;
    }
    return count;
  }

  /// The same among bits.
  __device__ std::uint64_t past_last_zero(std::uint64_t first, std::uint64_t count) const {
    for (std::uint64_t end = first + count; end > first;) {
      const std::uint64_t start = (end - 1) / word_bits * word_bits;
      const std::uint64_t zeros = ~__ldg(words_ + start / word_bits) & low_bits(end - start);
      if (zeros != 0) return portable::max(start + bit_length(zeros), first) - first;
      end = start;
    }
    return 0;
  }

  const found_prompts& all_;
  const std::uint64_t* words_;
  std::uint64_t num_tokens_;
  std::uint64_t num_chunks_;
};

}  // namespace densefold::detail::cuda
