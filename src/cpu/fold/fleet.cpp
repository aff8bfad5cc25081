// Each length has a mask of the workers that can serve it, which each group narrows in turn.
// Lengths are taken a stretch at a time, so that those masks stay in the cache.
//
// For a window of k blocks, the blocks are cut into segments of k. Any window is then the end of
// one segment and the start of the next, so one running AND forwards and one backwards cover every
// window (van Herk's method). Full and chunked-local attention need only the forward one.

#include "cpu/fold/fleet.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/bit_words.hpp"

namespace densefold::detail::cpu {
namespace {

/// The lengths (first, last], and their masks.
struct length_stretch {
  std::uint64_t* masks = nullptr;
  std::uint64_t first = 0;
  std::uint64_t last = 0;
};

/// A stretch is at least as long as each sliding window, so no block is read more than three times.
std::uint64_t lengths_per_stretch(std::span<const group_rule> rules, std::uint64_t num_chunks,
                                  std::uint64_t mask_words) {
  std::uint64_t count = std::max<std::uint64_t>(4096 / mask_words, 32);
  for (const group_rule& rule : rules) {
    const std::uint64_t window = rule.window / rule.blocks_per_chunk;
    if (rule.restarts == 0 && window < num_chunks) count = std::max(count, window);
  }
  return std::min(count, num_chunks);
}

class fleet_fold {
 public:
  fleet_fold(const fleet_operation& op, std::span<const group_rule> rules,
             const std::uint64_t* masks)
      : op_(op), rules_(rules), words_(op.mask_words()), masks_(masks) {}

  /// A running mask for each group, one for any use, and two stretches.
  std::uint64_t scratch_words(std::uint64_t num_chunks) const {
    return (rules_.size() + 1 + 2 * lengths_per_stretch(rules_, num_chunks, words_)) * words_;
  }

  void find_hits(std::uint64_t num_chunks, std::span<const holders> blocks, std::uint64_t* scratch,
                 std::uint64_t* hits) {
    blocks_end_ = std::to_address(blocks.end());
    const std::uint64_t lengths_each = lengths_per_stretch(rules_, num_chunks, words_);
    std::uint64_t* const spare = scratch + rules_.size() * words_;
    length_stretch before{spare + words_};
    std::uint64_t* free_masks = before.masks + lengths_each * words_;
    std::fill_n(hits, op_.num_workers, 0);
    while (before.last < num_chunks) {
      current_ = {free_masks, before.last, std::min(before.last + lengths_each, num_chunks)};
      std::fill_n(current_.masks, (current_.last - current_.first) * words_, all_ones);
      const holders* own = blocks.data();
      for (std::size_t group = 0; group < rules_.size(); ++group) {
        narrow_by(rules_[group], own, scratch + group * words_, spare);
        own += deciding_blocks(rules_[group], num_chunks);
      }
      // A worker that can serve a length of this stretch needs no hit from the one before.
      if (before.last > 0) write_hits(before, current_, spare, hits);
      free_masks = std::exchange(before, current_).masks;
    }
    write_hits(before, {}, spare, hits);
  }

 private:
  std::uint64_t* servable(std::uint64_t length) const {
    return current_.masks + (length - 1 - current_.first) * words_;
  }

  void intersect(std::uint64_t* __restrict target, const std::uint64_t* __restrict other) const {
    for (std::uint64_t i = 0, words = words_; i < words; ++i) target[i] &= other[i];
  }

  /// Keeps in `target` the workers that hold the block.
  void intersect(std::uint64_t* target, const holders* block) const {
    constexpr std::ptrdiff_t ahead = 8;
    if (blocks_end_ - block > ahead && block[ahead].is_mask()) {
      const std::uint64_t* const later = masks_ + block[ahead].mask_number() * words_;
      __builtin_prefetch(later);
      __builtin_prefetch(later + std::min<std::uint64_t>(8, words_ - 1));
    }
    if (block->is_mask()) return intersect(target, masks_ + block->mask_number() * words_);

    holders kept;
    for (holders each = *block; !each.is_empty(); each = each.rest()) {
      if ((target[each.first() / 64] >> each.first() % 64 & 1) != 0) kept = kept.with(each.first());
    }
    std::fill_n(target, words_, 0);
    for (; !kept.is_empty(); kept = kept.rest()) {
      target[kept.first() / 64] |= std::uint64_t{1} << kept.first() % 64;
    }
  }

  /// `running` is the group's own, and lasts from one stretch to the next.
  void narrow_by(const group_rule& rule, const holders* blocks, std::uint64_t* running,
                 std::uint64_t* spare) const {
    const std::uint64_t step = rule.blocks_per_chunk;
    if (rule.restarts == 0 && rule.window <= 2 * step) {
      narrow_directly(rule, blocks);
    } else {
      narrow_forwards(rule, blocks, running);
      if (rule.restarts == 0) narrow_backwards(rule, blocks, spare);
    }
    if (rule.look_ahead == 0) return;
    for (std::uint64_t length = current_.first + 1; length <= current_.last; ++length) {
      intersect(servable(length), blocks + length * step);
    }
  }

  /// For a window so short that no block is read more than twice.
  void narrow_directly(const group_rule& rule, const holders* blocks) const {
    for (std::uint64_t length = current_.first + 1; length <= current_.last; ++length) {
      const std::uint64_t end = length * rule.blocks_per_chunk;
      for (std::uint64_t block = rule.first_needed(end); block < end; ++block) {
        intersect(servable(length), blocks + block);
      }
    }
  }

  /// By the blocks from the start of a length's last segment up to the length.
  void narrow_forwards(const group_rule& rule, const holders* blocks,
                       std::uint64_t* running) const {
    std::uint64_t block = current_.first * rule.blocks_per_chunk;
    std::uint64_t segment_end = round_up(block, rule.window);
    for (std::uint64_t length = current_.first + 1; length <= current_.last; ++length) {
      for (; block < length * rule.blocks_per_chunk; ++block) {
        if (block == segment_end) {
          std::fill_n(running, words_, all_ones);
          segment_end += rule.window;
        }
        intersect(running, blocks + block);
      }
      if (rule.restarts == 0 || block != segment_end) intersect(servable(length), running);
    }
  }

  /// By the blocks from the start of a length's window up to the end of that segment.
  void narrow_backwards(const group_rule& rule, const holders* blocks,
                        std::uint64_t* running) const {
    const std::uint64_t step = rule.blocks_per_chunk;
    std::uint64_t block = current_.last * step / rule.window * rule.window;
    std::uint64_t segment_begin = block;
    for (std::uint64_t length = current_.last;
         length > current_.first && length * step > rule.window; --length) {
      for (; block > length * step - rule.window; --block) {
        if (block == segment_begin) {
          std::fill_n(running, words_, all_ones);
          segment_begin -= rule.window;
        }
        intersect(running, blocks + block - 1);
      }
      intersect(servable(length), running);
    }
  }

  /// Gives each worker the longest length of `own` that it can serve, unless it can serve one of
  /// `later`.
  void write_hits(const length_stretch& own, const length_stretch& later,
                  std::uint64_t* __restrict undecided, std::uint64_t* hits) const {
    const std::uint64_t words = words_;
    for (std::uint64_t i = 0; i < words; ++i) undecided[i] = low_bits(op_.num_workers - 64 * i);
    for (std::uint64_t length = later.first; length < later.last; ++length) {
      const std::uint64_t* const serving = later.masks + (length - later.first) * words;
      for (std::uint64_t i = 0; i < words; ++i) undecided[i] &= ~serving[i];
    }
    for (std::uint64_t length = own.last; length > own.first; --length) {
      const std::uint64_t* const serving = own.masks + (length - 1 - own.first) * words;
      for (std::uint64_t i = 0; i < words; ++i) {
        for (std::uint64_t found = serving[i] & undecided[i]; found != 0; found &= found - 1) {
          hits[64 * i + std::countr_zero(found)] = length * op_.chunk_tokens;
          undecided[i] &= ~serving[i];
        }
      }
    }
  }

  const fleet_operation& op_;
  std::span<const group_rule> rules_;
  std::uint64_t words_;
  const std::uint64_t* masks_;
  const holders* blocks_end_ = nullptr;
  length_stretch current_;
};

}  // namespace

void fleet_engine::run(const fleet_operation& op, buffers arguments, const input& in, outcome&) {
  const auto requests = arguments[fleet_operation::requests].as<const fleet_request>();
  const auto blocks = arguments[fleet_operation::blocks].as<const holders>();
  fleet_fold fold(op, arguments[fleet_operation::rules].as<const group_rule>(),
                  in.parts[0].as<const std::uint64_t>().data());
  std::uint64_t most_chunks = 0;
  for (const fleet_request& each : requests) most_chunks = std::max(most_chunks, each.num_chunks);
  auto* const scratch =
      scratch_.reserve<std::uint64_t>(fold.scratch_words(most_chunks), shared_.costs);

  std::uint64_t* hits = arguments[fleet_operation::hits].as<std::uint64_t>().data();
  for (const fleet_request& prompt : requests) {
    fold.find_hits(prompt.num_chunks, blocks.subspan(prompt.first_block), scratch, hits);
    hits += op.num_workers;
  }
}

}  // namespace densefold::detail::cpu
