// A prompt, as the search of kernels.cpp sees it. Each range is read as a plain request of its own
// blocks, and what its misses rule out is then taken at each chunk's end. Compiled once for each
// instruction set.

#if defined(DENSEFOLD_CPU_FOLD_PROMPTS) == defined(HWY_TARGET_TOGGLE)
#ifdef DENSEFOLD_CPU_FOLD_PROMPTS
#undef DENSEFOLD_CPU_FOLD_PROMPTS
#else
#define DENSEFOLD_CPU_FOLD_PROMPTS
#endif

#include <type_traits>

#include "cpu/fold/fields-inl.hpp"
#include "cpu/fold/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace densefold::detail::cpu::fold::HWY_NAMESPACE {

/// `smear` for a window that restarts. Bit i is block `first + i`, and the length that it ends.
HWY_INLINE std::uint64_t smear_to_restart(std::uint64_t misses, std::uint64_t first,
                                          std::uint64_t window) {
  const std::uint64_t next_restart = window - 1 - first % window;
  const std::uint64_t open = next_restart < 64 ? ~(repeated(1, window) << next_restart) : all_ones;
  // The addition's carry spreads each miss up to the next restart.
  return (((open + (misses & open)) ^ open) | misses) & open;
}

/// The blocks of one range of a prompt.
template <class Request>
struct range_blocks {
  const group_rule& rule;
  Request keys;
  group_range of;

  /// `first` is a multiple of 8, and `count` at most 64.
  HWY_INLINE std::uint64_t misses(std::uint64_t first, std::uint64_t count) const {
    return keys.misses(of, first, count) & low_bits(count);
  }

  HWY_INLINE bool has_all(std::uint64_t begin, std::uint64_t end) const {
    std::uint64_t wanted = all_ones << begin % 8;
    for (std::uint64_t first = begin / 8 * 8; first < end; first += 64, wanted = all_ones) {
      if ((misses(first, std::min<std::uint64_t>(end - first, 64)) & wanted) != 0) return false;
    }
    return true;
  }

  HWY_INLINE bool lacks_look_ahead(std::uint64_t length) const {
    return rule.look_ahead != 0 && !has_all(length, length + 1);
  }

  /// As `rule_out` in kernels.cpp.
  HWY_INLINE std::uint64_t rule_out(std::uint64_t first_chunk, std::uint64_t num_chunks,
                                    std::uint64_t& ruled_out_through) const {
    const std::uint64_t step = rule.blocks_per_chunk;
    const std::uint64_t end = (first_chunk + num_chunks) * step;
    std::uint64_t ruled_out = 0;
    std::uint64_t reach = 0;
    std::uint64_t chunk = 0;
    std::uint64_t chunk_end = step - 1;  // A bit of the current word, or of a later one.
    for (std::uint64_t first = first_chunk * step; first < end; first += 64, chunk_end -= 64) {
      const std::uint64_t count = std::min<std::uint64_t>(end - first, 64);
      const std::uint64_t missing = misses(first, count);
      std::uint64_t lengths = low_bits(std::max(reach, first) - first);
      if (missing != 0) {
        lengths |= rule.restarts != 0 ? smear_to_restart(missing, first, rule.window)
                                      : smear(missing, rule.window);
        if (rule.look_ahead != 0) lengths |= missing >> 1;
        reach = rule.last_ruled_out(first + std::bit_width(missing) - 1);
      }
      lengths |= std::uint64_t{lacks_look_ahead(first + count)} << (count - 1);
      if (step == 1) {
        ruled_out = lengths;
        break;
      }
      for (; chunk_end < count; chunk_end += step) {
        ruled_out |= (lengths >> chunk_end & 1) << chunk++;
      }
    }
    ruled_out_through = std::max(ruled_out_through, quick_divide(reach, step));
    return ruled_out;
  }
};

/// `Request` is the type of a plain request in the same layout.
template <class Request>
struct prompt_blocks {
  static constexpr bool mixes_groups = std::is_same_v<Request, chunk_major>;

  const fold_model& model;
  const prompt_request& prompt;
  source found;

  HWY_INLINE std::uint64_t full_attention_hit() const {
    std::uint64_t hit = prompt.num_chunks;
    std::uint64_t next_bit = 0;
    bool is_scanned = false;
    for (const group_range& each : model.group_ranges) {
      const auto blocks = take(each, next_bit);
      if (!each.is_full()) continue;
      const std::uint64_t step = blocks.rule.blocks_per_chunk;
      if (!is_scanned) hit = quick_divide(blocks.keys.leading_chunks(blocks.of, hit * step), step);
      is_scanned = mixes_groups;
      // One less is enough: that length looks ahead to a block that this one needed, and which is
      // therefore present.
      if (hit > 0 && blocks.lacks_look_ahead(hit * step)) --hit;
    }
    return hit;
  }

  HWY_INLINE bool is_surely_servable(std::uint64_t length) const {
    std::uint64_t next_bit = 0;
    for (const group_range& each : model.group_ranges) {
      const auto blocks = take(each, next_bit);
      if (each.is_full()) continue;
      const std::uint64_t end = length * blocks.rule.blocks_per_chunk;
      if (!blocks.has_all(blocks.rule.first_needed(end), end + blocks.rule.look_ahead)) {
        return false;
      }
    }
    return true;
  }

  HWY_INLINE std::uint64_t rule_out(std::uint64_t first, std::uint64_t count,
                                    std::uint64_t& ruled_out_through) const {
    std::uint64_t ruled_out = 0;
    std::uint64_t next_bit = 0;
    for (const group_range& each : model.group_ranges) {
      const auto blocks = take(each, next_bit);
      if (each.is_full() || blocks.rule.needs_nothing()) continue;
      ruled_out |= blocks.rule_out(first, count, ruled_out_through);
    }
    return ruled_out;
  }

 private:
  /// The ranges must be taken in order. Moves `next_bit` past this one.
  HWY_INLINE range_blocks<Request> take(const group_range& each, std::uint64_t& next_bit) const {
    const group_rule& rule = model.rules[each.first_group];
    const std::uint64_t num_blocks = quick_divide(prompt.num_tokens, rule.block_tokens);
    const std::uint64_t first_bit = next_bit;
    const group_range alone{0, each.end_group - each.first_group, 0, each.num_rows, each.window};
    if constexpr (mixes_groups) {
      return {rule, {model, num_blocks, found, {}}, each};
    } else if constexpr (std::is_same_v<Request, group_major>) {
      next_bit += num_blocks * each.num_rows;
      return {rule, {model, num_blocks, found, {}, first_bit}, alone};
    } else {
      next_bit += 8 * bytes_for(num_blocks) * each.num_rows;
      return {rule, {model, num_blocks, found.subspan(first_bit / 8), {}}, alone};
    }
  }
};

}  // namespace densefold::detail::cpu::fold::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
