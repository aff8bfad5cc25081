#pragma once

// Vector kernels on either side of a scatter: what goes into cells, and what comes out of them.

#include <cstddef>
#include <cstdint>

#include "core/event_operation.hpp"
#include "cpu/events/staged.hpp"

namespace densefold::detail::cpu {

/// A run of output values, float32 or float64.
struct output_strip {
  void* data = nullptr;
  std::size_t size = 0;
  dtype type = dtype::float32;
  bool bypass_cache = false;
};

/// A pixel's sums for its own output (low half) and the next (high half), each plus `pair_bias`.
/// One addition updates both, and sets a bit of `pair_overflow` if either leaves its range.
using packed_pair = std::uint64_t;
inline constexpr std::int32_t pair_bias = 1 << 30;
inline constexpr packed_pair pair_overflow = 0x8000'0000'8000'0000;
inline constexpr packed_pair empty_pair = 0x4000'0000'4000'0000;

/// `weights_of` for a block, as addends to packed pairs. The span is below `pair_bias`.
void pack_weights(const staged_events& events, const accumulate_operation& op, const slice& s,
                  packed_pair* weights);

/// `finish_weighted` of each pair's own sum, whose place the next sum then takes.
void finish_pairs(packed_pair* pairs, std::int64_t span, const output_strip& out);

/// exp(-(now - stamp + fraction) / tau), or 0 where the stamp is 0.
struct decay {
  std::int64_t now = 0;
  double fraction = 0;
  double tau = 1;
};

void finish_stamps(const std::int32_t* stamps, const decay& rule, const output_strip& out);
void finish_stamps(const std::int64_t* stamps, const decay& rule, const output_strip& out);

}  // namespace densefold::detail::cpu
