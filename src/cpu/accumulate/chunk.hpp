#pragma once

// The CPU divides an accumulation twice. First by time: each thread checks and repairs a *chunk* of
// the events, and *stages* it as 32-bit cells and times. Then by space: each thread takes from
// every chunk the events of its own *band* of cells. No two threads write one cell, so there are no
// atomics, no private planes to merge, and no waiting between windows, however many there are.
//
// Within a chunk, vector kernels take a *block* of events at a time.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "dispatch/operations/accumulate.hpp"

namespace densefold::detail::cpu {

/// How many events a kernel takes at once: few enough that its arrays stay in L1.
inline constexpr std::size_t block_events = 1024;

/// How many chunks each thread stages in one round.
inline constexpr std::size_t chunks_per_thread = 4;

/// Every band reads every staged cell, so more bands than this gain little.
inline constexpr unsigned max_bands = 32;

/// Bands are made of whole *lines* of cells, so that no two share a cache line of scratch.
inline constexpr std::uint32_t line_cells = 64;

/// The cell of an event that is in no band.
inline constexpr std::int32_t dropped_cell = -1;

/// Set in the cell of an event whose weight is negative.
inline constexpr std::int32_t negative_flag = 1 << 30;

/// Event i has the repaired time `base_us + times[i]`.
struct staged_events {
  std::int32_t* cells = nullptr;
  std::int32_t* times = nullptr;
  std::size_t size = 0;
  std::int64_t base_us = 0;
  bool may_be_late = false;  ///< An event may be earlier than one that was added before it.

  staged_events subrange(std::size_t begin, std::size_t end) const {
    return {cells + begin, times + begin, end - begin, base_us, may_be_late};
  }
};

struct staged_chunk : staged_events {
  std::int64_t earliest_us = 0;
  std::int64_t latest_us = 0;
  std::size_t page = 0;  ///< Of the `chunk_pool`.
  bool is_sorted = true;
  bool has_dropped = false;
};

/// The cells whose index, modulo a power of two, is in [begin, end). Bands interleave in strips of
/// a few rows, so that a busy part of the scene is shared by all.
struct band {
  std::uint32_t period = 0;
  std::uint32_t begin = 0;
  std::uint32_t end = 0;

  static band of(unsigned index, unsigned num_bands, std::uint32_t num_cells) {
    if (num_bands == 1) return {std::bit_ceil(num_cells), 0, std::bit_ceil(num_cells)};
    const std::uint32_t strip = std::clamp(num_cells / (8 * num_bands), line_cells, 16384U);
    const std::uint32_t period = std::bit_ceil(strip * num_bands);
    const auto edge = [&](unsigned i) { return period / line_cells * i / num_bands * line_cells; };
    return {period, edge(index), edge(index + 1)};
  }

  bool is_everything() const { return end - begin == period; }

  /// Calls `visit(first_cell, num_cells)` for each strip of the band's cells.
  template <class Visitor>
  void for_each_strip(std::size_t num_cells, const Visitor& visit) const {
    for (std::size_t first = begin; first < num_cells; first += period) {
      visit(first, std::min<std::size_t>(end - begin, num_cells - first));
    }
  }
};

}  // namespace densefold::detail::cpu
