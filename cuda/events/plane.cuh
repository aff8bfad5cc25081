#pragma once

// Combining values into the cells of a plane. This bounds a large call: L2 does about one atomic
// operation a clock in each of its slices, on up to 32 adjacent bytes.

#include <cstdint>

#include "cuda/events/tile.cuh"

namespace densefold::detail::cuda {

__device__ inline void combine_into(std::uint64_t* plane, std::uint32_t cell, sum,
                                    std::uint64_t value) {
  atomicAdd(as_atomic(plane + cell), value);
}

__device__ inline void combine_into(std::uint64_t* plane, std::uint32_t cell, maximum,
                                    std::uint64_t value) {
  atomicMax(as_atomic(plane + cell), value);
}

__device__ inline void combine_into(std::uint64_t* plane, std::uint32_t cell, sum,
                                    weight_pair weights) {
  combine_into(plane, 2 * cell, sum{}, weights.own);
  combine_into(plane, 2 * cell + 1, sum{}, weights.next);
}

/// Called by the whole warp, with `no_cell` in the lanes that have nothing.
template <class Combine>
__device__ void combine_from_lanes(std::uint64_t* plane, std::uint32_t cell, Combine combine,
                                   std::uint64_t value) {
  if (cell != no_cell) combine_into(plane, cell, combine, value);
}

/// Neighbouring lanes add the two halves of one's pair together, and then those of the other's.
__device__ inline void combine_from_lanes(std::uint64_t* plane, std::uint32_t cell, sum,
                                          weight_pair weights) {
  const std::uint32_t other_cell = __shfl_sync(all_lanes, cell, lane_index() ^ 1);
  const std::int64_t other_next = __shfl_sync(all_lanes, weights.next, lane_index() ^ 1);
#pragma unroll
  for (unsigned turn = 0; turn < 2; ++turn) {
    const bool is_own = lane_index() % 2 == turn;
    const std::uint32_t target = is_own ? cell : other_cell;
    if (target == no_cell) continue;
    combine_into(plane, 2 * target + (is_own ? 0 : 1), sum{}, is_own ? weights.own : other_next);
  }
}

/// Called by the whole warp. Only lane 0 gets the result.
template <class Combine>
__device__ std::uint64_t warp_total(std::uint64_t value, Combine combine) {
  for (unsigned distance = warp_lanes / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_down_sync(all_lanes, value, distance));
  }
  return value;
}

__device__ inline weight_pair warp_total(weight_pair weights, sum) {
  const auto total = [](std::uint64_t half) -> std::int64_t { return warp_total(half, sum{}); };
  return {total(weights.own), total(weights.next)};
}

/// Called by the whole warp. Combines `value_of(i)` into `cells[i]`, unless that is `no_cell`.
///
/// Atomics on one cell take turns, so a hot pixel would hold up the whole device. The first cell
/// that comes twice among the lanes' first events counts as hot, and gets one atomic from the warp.
template <class Combine, class ValueOf>
__device__ __forceinline__ void add_from_warp(std::uint64_t* plane,
                                              const std::uint32_t (&cells)[events_per_thread],
                                              Combine combine, const ValueOf& value_of) {
  const bool has_twin = __popc(__match_any_sync(all_lanes, cells[0])) > 1 && cells[0] != no_cell;
  const unsigned twins = __ballot_sync(all_lanes, has_twin);
  const std::uint32_t hot =
      twins == 0 ? no_cell : __shfl_sync(all_lanes, cells[0], lowest_one(twins));
  decltype(value_of(0)) total{};
#pragma unroll
  for (unsigned i = 0; i < events_per_thread; ++i) {
    if (cells[i] == hot) total = combine(total, value_of(i));
    combine_from_lanes(plane, cells[i] == hot ? no_cell : cells[i], combine, value_of(i));
  }
  if (hot == no_cell) return;
  total = warp_total(total, combine);
  if (lane_index() == 0) combine_into(plane, hot, combine, total);
}

}  // namespace densefold::detail::cuda
