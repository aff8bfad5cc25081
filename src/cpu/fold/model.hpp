#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/host_memory.hpp"
#include "dispatch/operations/fold.hpp"
#include "dispatch/operations/prompt.hpp"

namespace densefold::detail::cpu::fold {

/// Bytes that repeat every `period`. `bytes` goes on for `reach` more, so that a block can be read
/// from it at any phase.
struct byte_pattern {
  static constexpr std::uint64_t block = 256;
  static constexpr std::uint64_t reach = block + 64;

  const std::byte* bytes = nullptr;
  std::uint64_t period = UINT64_MAX;
  std::uint64_t phase_step = block;  ///< `block` modulo `period`.

  std::uint64_t next_phase(std::uint64_t phase) const {
    phase += phase_step;
    return phase < period ? phase : phase - period;
  }
};

/// A range of neighbouring groups that have the same rule. A row is one rank of one group.
struct group_range {
  std::uint64_t first_group = 0;
  std::uint64_t end_group = 0;
  std::uint64_t first_row = 0;
  std::uint64_t num_rows = 0;
  std::uint64_t window = endless_window;

  bool is_full() const { return window == endless_window; }
};

/// Describes fields that start every `stride` bits: as many as one load holds at any bit offset.
struct strided_fields {
  static constexpr std::uint64_t max_bits = 56;

  std::uint64_t stride = 1;
  std::uint64_t num_fields = 1;  ///< One if the stride is above half of `max_bits`.
  std::uint64_t first_bits = 1;  ///< The first bit of each field.
  /// Step i of `gather` joins neighbouring runs of 2^i bits, and keeps only these.
  std::array<std::uint64_t, 5> step_masks{};
  std::uint64_t num_steps = 0;

  /// Moves the first bit of field i to bit i. `word` must have no other bits set.
  std::uint64_t gather(std::uint64_t word) const {
    for (std::uint64_t i = 0; i < num_steps; ++i) {
      word = (word | word >> ((stride - 1) << i)) & step_masks[i];
    }
    return word;
  }
};

/// All that the kernels need to know about a fold, other than the length of a request.
struct fold_model {
  bitmap::layout layout = bitmap::layout::chunk_major;
  std::uint64_t num_ranks = 0;
  std::uint64_t num_rows = 0;
  std::span<const group_range> group_ranges{};
  std::span<const group_rule> rules{};  ///< For prompts.
  bool has_full_attention = false;
  std::uint64_t longest_window = 0;  ///< Of the windowed groups, in chunks.
  /// A field for each chunk, in the two layouts that interleave ranks.
  strided_fields chunks{};
  /// Which bits belong to full-attention groups, in a run of bytes that has any.
  byte_pattern full_bits{};
  /// For chunk-major, the retained bits of a hit's last `longest_window` chunks, which are the same
  /// for every hit. Empty unless they are few, and a chunk is whole bytes.
  std::span<const std::byte> tail{};
};

/// Keeps the latest model, since a server folds request after request for the same one. A
/// `Group` is a plain fold's window, or a `group_rule`.
template <class Group>
class model_cache {
 public:
  /// Valid until the next call.
  const fold_model& get(bitmap::layout layout, std::uint64_t num_ranks,
                        std::span<const Group> groups, call_costs& costs) {
    if (layout == model_.layout && num_ranks == model_.num_ranks &&
        std::ranges::equal(groups, groups_)) {
      costs.scratch_bytes += scratch_bytes_;
    } else {
      prepare(layout, num_ranks, groups, costs);
    }
    return model_;
  }

 private:
  void prepare(bitmap::layout layout, std::uint64_t num_ranks, std::span<const Group> groups,
               call_costs& costs);

  fold_model model_;
  std::span<const Group> groups_;
  std::uint64_t scratch_bytes_ = 0;
  host_scratch group_scratch_;
  host_scratch range_scratch_;
  host_scratch pattern_scratch_;
  host_scratch tail_scratch_;
};

}  // namespace densefold::detail::cpu::fold
