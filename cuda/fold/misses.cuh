#pragma once

// Reads a tile of `found`, and works out what each piece's own misses rule out.

#include <cstdint>

#include "cuda/fold/kernels.hpp"
#include "cuda/fold/segment.cuh"

namespace densefold::detail::cuda {

/// Longer than any segment. Within a segment, lengths are clamped to this so that they fit 32 bits.
inline constexpr std::uint32_t beyond_segment = 1U << 30;

__device__ inline std::uint32_t within_segment(std::uint64_t length) {
  return length < beyond_segment ? static_cast<std::uint32_t>(length) : beyond_segment;
}

struct piece_misses {
  std::uint64_t smeared = 0;  ///< Has a bit in the field of each chunk at which no hit can end.
  std::uint32_t reach = 0;    ///< The longest such length, counted from the piece's start.

  /// `misses` is not 0. Returns the chunk of the last one.
  __device__ unsigned add(const fold_plan& plan, std::uint64_t misses, std::uint32_t window) {
    const unsigned last_chunk = (bit_length(misses) - 1) * plan.field_reciprocal >> 16;
    reach = portable::max(reach, last_chunk + window);
    if (window >= plan.piece_chunks) {
      misses |= 0 - misses;
    } else {
      const auto field_bits = static_cast<unsigned>(plan.field_bits);
      for (unsigned covered = 1; covered < window; covered *= 2) {
        misses |= misses << portable::min(covered, window - covered) * field_bits;
      }
    }
    smeared |= misses;
    return last_chunk;
  }

  /// `smeared`, with one bit for each field.
  __device__ std::uint64_t chunks_ruled_out(const fold_plan& plan) const {
    if (smeared == 0 || plan.field_bits == 1) return smeared;
    if (plan.piece_chunks == 1) return 1;
    // Adding all ones carries into the top of a field if anything below it is set.
    const std::uint64_t below_tops = ~plan.field_tops;
    std::uint64_t flags = (((smeared & below_tops) + below_tops) | smeared) & plan.field_tops;
    const auto gap = static_cast<unsigned>(plan.field_bits - 1);
    flags >>= gap;
#pragma unroll
    for (unsigned step = 0; step < max_pack_steps; ++step) {
      if (2U << step > plan.piece_chunks) break;
      flags = (flags | flags >> (gap << step)) & plan.pack_masks[step];
    }
    return flags;
  }
};

/// A lane's share of a tile. Neighbouring lanes have neighbouring pieces.
struct lane_misses {
  piece_misses pieces[pieces_per_lane];
  /// The greatest reach of any piece, not clamped, counted from the start of the first piece.
  std::uint64_t reach = 0;
};

/// One request's `found`.
class request_bits {
 public:
  __device__ request_bits(const fold_plan& plan, const std::uint64_t* found,
                          const planned_request& request)
      : plan_(plan),
        words_(found + request.first_word),
        num_words_(plan.words(request.num_chunks)),
        line_bits_(plan.line_bits(request.num_chunks)) {}

  /// Chunks past the request's end may read as misses. That is harmless: a miss rules out only
  /// longer lengths.
  __device__ __forceinline__ lane_misses misses_of_tile(std::uint64_t first_chunk) const {
    lane_misses misses;
    const std::uint64_t* first_term = plan_.first_terms;
    for (std::uint64_t line = 0; line < plan_.lines; ++line) {
      const std::uint64_t first_bit = line * line_bits_ + first_chunk * plan_.field_bits;
      for (std::uint64_t column = 0; column < plan_.columns; ++column, ++first_term) {
        std::uint64_t present[pieces_per_lane];
        load_column(first_bit + column * word_bits, present);
        add_misses(present, first_term, misses);
      }
    }
    return misses;
  }

 private:
  __device__ __forceinline__ void load_column(std::uint64_t first_bit,
                                              std::uint64_t (&present)[pieces_per_lane]) const {
    const std::uint64_t first_word = first_bit / word_bits;
    const bool pieces_are_words = plan_.piece_bits() == word_bits && first_bit % word_bits == 0;
    if (pieces_are_words && first_word + pieces_per_lane * warp_lanes <= num_words_) {
#pragma unroll
      for (unsigned i = 0; i < pieces_per_lane; ++i) {
        present[i] = __ldg(words_ + first_word + lane_index() + i * warp_lanes);
      }
      return;
    }
#pragma unroll
    for (unsigned i = 0; i < pieces_per_lane; ++i) {
      const std::uint64_t bit = first_bit + (lane_index() + i * warp_lanes) * plan_.piece_bits();
      const std::uint64_t index = bit / word_bits;
      const unsigned shift = bit % word_bits;
      const std::uint64_t low = index < num_words_ ? __ldg(words_ + index) : all_ones;
      const std::uint64_t high = index + 1 < num_words_ ? __ldg(words_ + index + 1) : all_ones;
      present[i] = low >> shift | high << 1 << (word_bits - 1 - shift);
    }
  }

  __device__ __forceinline__ void add_misses(const std::uint64_t (&present)[pieces_per_lane],
                                             const std::uint64_t* first_term,
                                             lane_misses& misses) const {
    std::uint64_t always_present = all_ones;
#pragma unroll
    for (const std::uint64_t word : present) always_present &= word;
    if (always_present == all_ones) return;

    const fold_term* const end = plan_.terms + __ldg(first_term + 1);
    for (const fold_term* term = plan_.terms + __ldg(first_term); term != end; ++term) {
      const std::uint64_t mask = __ldg(&term->mask);
      if ((mask & ~always_present) == 0) continue;
      const std::uint64_t window = __ldg(&term->window);
      unsigned last_chunk = 0;
#pragma unroll
      for (unsigned i = 0; i < pieces_per_lane; ++i) {
        const std::uint64_t absent = mask & ~present[i];
        if (absent == 0) continue;
        last_chunk = i * warp_lanes * plan_.piece_chunks +
                     misses.pieces[i].add(plan_, absent, within_segment(window));
      }
      misses.reach = portable::max(misses.reach, last_chunk + window);
    }
  }

  const fold_plan& plan_;
  const std::uint64_t* words_;
  std::uint64_t num_words_;
  std::uint64_t line_bits_;
};

/// Reads the misses of a prompt, as `request_bits` does for a plain request. Here a piece is one
/// chunk, and a lane reads that chunk's blocks in every group.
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

  /// The position of the last zero among `count` bits from `first` on, plus 1; or 0.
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
