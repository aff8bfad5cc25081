#pragma once

#include <cstddef>
#include <cstdint>

#include "densefold/bitmap/shape.hpp"

namespace densefold::detail {

/// One request of a batch.
struct fold_request {
  std::uint64_t num_chunks = 0;
  /// Where its bits start in `found` and `retained`: a multiple of 8. The requests lie in order,
  /// each padded to the next such multiple. Padding is ignored in `found` and zeroed in `retained`.
  std::uint64_t offset_bytes = 0;
};

enum class fold_steps : std::uint8_t {
  fold,    ///< found -> hit, and the servable set as the output (C bits). Never a batch.
  unfold,  ///< `hit` -> the retained bits as the output. Nothing is pushed. Never a batch.
  both,    ///< found -> hit -> the retained bits as the output.
};

/// Folds one request, whose hit is `outcome::hit`, or a batch.
///
/// The one push is `found`: a single buffer or, with `separate_rows`, one for each row. Bit i is
/// in byte i / 8 with weight 2^(i % 8). Bitmaps may have any alignment, except that a batch's are
/// aligned to 8. Spare bits are ignored in inputs and zeroed in outputs. No output overlaps an
/// input.
struct fold_operation {
  enum argument : std::size_t {
    windows,   ///< An int64 for each group, on the host.
    requests,  ///< A `fold_request` for each request, on the host. Empty unless `is_batch`.
    hits,      ///< Written: a uint64 for each request. Empty unless `is_batch`.
    output,    ///< Written. When retained bits are `separate_rows`, the first of one for each row.
  };

  std::uint64_t num_chunks = 0;  ///< Unused in a batch.
  std::uint64_t num_groups = 0;  ///< At least 1.
  std::uint64_t num_ranks = 0;   ///< At least 1.
  std::uint64_t hit = 0;         ///< For `fold_steps::unfold`; at most `num_chunks`.
  bitmap::layout layout = bitmap::layout::chunk_major;
  fold_steps steps = fold_steps::both;
  bool separate_rows = false;  ///< Only with `layout::rows`, and never in a batch.
  bool is_batch = false;
};

/// Finds the highest set bit of the one bitmap pushed. `outcome::hit` is its index plus 1, or 0.
struct highest_bit_operation {
  std::uint64_t num_bits = 0;
};

}  // namespace densefold::detail
