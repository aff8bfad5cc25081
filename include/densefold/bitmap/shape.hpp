#pragma once

#include <cstdint>
#include <vector>

#include "densefold/version.hpp"

#pragma GCC visibility push(default)
namespace densefold::bitmap {

/// Where the bit for rank r of chunk j of group g lies, with G groups, C chunks and R ranks.
enum class layout : std::uint8_t {
  chunk_major,  ///< Bit (j G + g) R + r.
  group_major,  ///< Bit (g C + j) R + r.
  rows,         ///< Bit j of row g R + r. In one bitmap, each row is padded to whole bytes.
};

/// The window of a group that needs the whole prefix. Any window of 0 or less means the same.
inline constexpr std::int64_t full_attention = -1;

/// A request, and the model that serves it.
struct shape {
  std::uint64_t num_chunks = 0;
  std::uint64_t num_ranks = 1;
  std::vector<std::int64_t> windows{};  ///< For each group, how many trailing chunks it needs.
  bitmap::layout layout = layout::chunk_major;
};

/// The size of a request's `found` and `retained` bitmaps: G C R, or for `layout::rows`, the same
/// with C rounded up to a multiple of 8. Throws if there is no group or no rank, or past
/// `max_bits`.
std::uint64_t num_bits(const shape& request);

}  // namespace densefold::bitmap
#pragma GCC visibility pop
