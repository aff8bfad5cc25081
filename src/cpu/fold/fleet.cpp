// Each length has a mask of the workers that can serve it, which each group narrows in turn.
//
// For a window of k blocks, the blocks are cut into segments of k. Any window is then the end of
// one segment and the start of the next, so one running AND forwards and one backwards cover every
// window (van Herk's method). Full and chunked-local attention need only the forward one.

#include "cpu/fold/fleet.hpp"

#include <algorithm>
#include <bit>

#include "base/bit_words.hpp"

namespace densefold::detail::cpu {
namespace {

class fleet_fold {
 public:
  /// `scratch` has room for `num_chunks` + 1 masks.
  fleet_fold(std::uint64_t mask_words, std::uint64_t num_chunks, std::uint64_t* scratch)
      : words_(mask_words),
        num_chunks_(num_chunks),
        running_(scratch),
        servable_(scratch + mask_words) {
    std::fill_n(servable_, num_chunks * mask_words, all_ones);
  }

  void narrow_by(const group_rule& rule, const std::uint64_t* masks) const {
    const std::uint64_t step = rule.blocks_per_chunk;
    if (rule.restarts == 0 && rule.window <= 2 * step) {
      narrow_directly(rule, masks);
    } else {
      narrow_forwards(rule, masks);
      if (rule.restarts == 0 && rule.window < num_chunks_ * step) narrow_backwards(rule, masks);
    }
    for (std::uint64_t length = 1; rule.look_ahead != 0 && length <= num_chunks_; ++length) {
      intersect(servable(length), masks + length * step * words_);
    }
  }

  /// Gives each worker the longest length whose mask has it.
  void write_hits(std::uint64_t chunk_tokens, std::span<std::uint64_t> hits) const {
    std::ranges::fill(hits, 0);
    const std::uint64_t words = words_;
    std::uint64_t* const undecided = running_;
    for (std::uint64_t i = 0; i < words; ++i) undecided[i] = low_bits(hits.size() - 64 * i);
    for (std::uint64_t length = num_chunks_; length > 0; --length) {
      const std::uint64_t* const serving = servable(length);
      for (std::uint64_t i = 0; i < words; ++i) {
        for (std::uint64_t found = serving[i] & undecided[i]; found != 0; found &= found - 1) {
          hits[64 * i + std::countr_zero(found)] = length * chunk_tokens;
          undecided[i] &= ~serving[i];
        }
      }
    }
  }

 private:
  std::uint64_t* servable(std::uint64_t length) const { return servable_ + (length - 1) * words_; }

  void intersect(std::uint64_t* __restrict target, const std::uint64_t* __restrict other) const {
    for (std::uint64_t i = 0, words = words_; i < words; ++i) target[i] &= other[i];
  }

  void restart() const { std::fill_n(running_, words_, all_ones); }

  /// For a window so short that no block is read more than twice.
  void narrow_directly(const group_rule& rule, const std::uint64_t* masks) const {
    for (std::uint64_t length = 1; length <= num_chunks_; ++length) {
      const std::uint64_t end = length * rule.blocks_per_chunk;
      for (std::uint64_t block = rule.first_needed(end); block < end; ++block) {
        intersect(servable(length), masks + block * words_);
      }
    }
  }

  /// By the blocks from the start of a length's last segment up to the length.
  void narrow_forwards(const group_rule& rule, const std::uint64_t* masks) const {
    std::uint64_t block = 0;
    std::uint64_t segment_end = 0;
    for (std::uint64_t length = 1; length <= num_chunks_; ++length) {
      for (; block < length * rule.blocks_per_chunk; ++block) {
        if (block == segment_end) {
          restart();
          segment_end += rule.window;
        }
        intersect(running_, masks + block * words_);
      }
      if (rule.restarts == 0 || block != segment_end) intersect(servable(length), running_);
    }
  }

  /// By the blocks from the start of a length's window up to the end of that segment.
  void narrow_backwards(const group_rule& rule, const std::uint64_t* masks) const {
    const std::uint64_t step = rule.blocks_per_chunk;
    std::uint64_t block = num_chunks_ * step / rule.window * rule.window;
    std::uint64_t segment_begin = block;
    for (std::uint64_t length = num_chunks_; length * step > rule.window; --length) {
      for (; block > length * step - rule.window; --block) {
        if (block == segment_begin) {
          restart();
          segment_begin -= rule.window;
        }
        intersect(running_, masks + (block - 1) * words_);
      }
      intersect(servable(length), running_);
    }
  }

  std::uint64_t words_;
  std::uint64_t num_chunks_;
  std::uint64_t* running_;
  std::uint64_t* servable_;
};

}  // namespace

void fleet_engine::run(const fleet_operation& op, buffers arguments, const input& in, outcome&) {
  const auto requests = arguments[fleet_operation::requests].as<const fleet_request>();
  auto hits = arguments[fleet_operation::hits].as<std::uint64_t>();
  const std::uint64_t words = op.mask_words();
  std::uint64_t most_chunks = 0;
  for (const fleet_request& each : requests) most_chunks = std::max(most_chunks, each.num_chunks);
  auto* const scratch = scratch_.reserve<std::uint64_t>((most_chunks + 1) * words, shared_.costs);

  const std::uint64_t* masks = in.parts[0].as<const std::uint64_t>().data();
  for (const fleet_request& prompt : requests) {
    const fleet_fold lengths(words, prompt.num_chunks, scratch);
    for (const group_rule& rule : arguments[fleet_operation::rules].as<const group_rule>()) {
      lengths.narrow_by(rule, masks);
      masks += deciding_blocks(rule, prompt.num_chunks) * words;
    }
    lengths.write_hits(op.chunk_tokens, hits.first(op.num_workers));
    hits = hits.subspan(op.num_workers);
  }
}

}  // namespace densefold::detail::cpu
