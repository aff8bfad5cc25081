#pragma once

// Combining values into the cells of a plane.

#include <cstdint>

#include "cuda/events/tile.cuh"

namespace densefold::detail::cuda {

__device__ inline void combine_into(std::uint64_t* cell, sum, std::uint64_t value) {
  atomicAdd(as_atomic(cell), value);
}

__device__ inline void combine_into(std::uint64_t* cell, maximum, std::uint64_t value) {
  atomicMax(as_atomic(cell), value);
}

/// Keeps the greatest values of a cell, one in each layer.
struct ranking {
  std::uint32_t depth;
  std::uint32_t layer_cells;
};

/// Each layer keeps the greater value and passes the lesser on, so the order of arrival is no
/// matter.
__device__ inline void combine_into(std::uint64_t* cell, ranking layers, std::uint64_t value) {
  for (std::uint32_t rank = 0; rank < layers.depth && value != 0; ++rank) {
    value = portable::min<std::uint64_t>(value, atomicMax(as_atomic(cell), value));
    cell += layers.layer_cells;
  }
}

/// A ranking needs every value, so a hot pixel's cannot be combined first.
template <class ValueOf>
__device__ __forceinline__ void add_from_warp(std::uint64_t* plane,
                                              const std::uint32_t (&cells)[events_per_thread],
                                              ranking layers, const ValueOf& value_of) {
#pragma unroll
  for (unsigned i = 0; i < events_per_thread; ++i) {
    if (cells[i] != no_cell) combine_into(plane + cells[i], layers, value_of(i));
  }
}

/// Called by the whole warp. Combines `value_of(i)` into `cells[i]`, unless that is `no_cell`.
///
/// Atomics on one cell take turns, so a hot pixel would hold up the whole device. A cell that
/// comes twice among the lanes' first events counts as hot, and gets one atomic from the warp.
template <class Combine, class ValueOf>
__device__ __forceinline__ void add_from_warp(std::uint64_t* plane,
                                              const std::uint32_t (&cells)[events_per_thread],
                                              Combine combine, const ValueOf& value_of) {
  const unsigned twins = __match_any_sync(all_lanes, cells[0]);
  const bool is_first_of_several = __popc(twins) > 1 && lowest_lane(twins) == lane_index();
  unsigned done_bits = 0;
  for (unsigned leaders = __ballot_sync(all_lanes, is_first_of_several && cells[0] != no_cell);
       leaders != 0; leaders &= leaders - 1) {
    const std::uint32_t hot = __shfl_sync(all_lanes, cells[0], lowest_lane(leaders));
    std::uint64_t total = 0;
#pragma unroll
    for (unsigned i = 0; i < events_per_thread; ++i) {
      if (cells[i] != hot) continue;
      total = combine(total, value_of(i));
      done_bits |= 1U << i;
    }
    for (unsigned distance = warp_lanes / 2; distance > 0; distance /= 2) {
      total = combine(total, __shfl_down_sync(all_lanes, total, distance));
    }
    if (lane_index() == 0) combine_into(plane + hot, combine, total);
  }
#pragma unroll
  for (unsigned i = 0; i < events_per_thread; ++i) {
    if (cells[i] == no_cell || (done_bits >> i & 1) != 0) continue;
    combine_into(plane + cells[i], combine, value_of(i));
  }
}

}  // namespace densefold::detail::cuda
