#pragma once

// How a warp finds its share of a batch.

#include <cstdint>

#include "cuda/fold/plan.hpp"
#include "cuda/runtime/kernel.cuh"

namespace densefold::detail::cuda {

inline constexpr unsigned block_warps = block_threads / warp_lanes;

constexpr std::uint64_t blocks_for_warps(std::uint64_t warps) {
  return divide_up(warps, block_warps);
}

__device__ inline std::uint64_t warp_index() {
  return std::uint64_t{blockIdx.x} * block_warps + threadIdx.x / warp_lanes;
}

/// The index of the highest set bit plus 1, or 0.
__device__ inline unsigned bit_length(std::uint64_t word) {
  return word_bits - __clzll(static_cast<long long>(word));
}

/// The request that a segment belongs to. The whole warp searches, 32 ways at each step.
__device__ inline std::uint64_t request_of(const fold_plan& plan, std::uint64_t segment) {
  if (plan.num_segments == plan.num_requests) return segment;
  std::uint64_t first = 0;
  for (std::uint64_t count = plan.num_requests; count > 1;) {
    count = divide_up(count, warp_lanes);
    const std::uint64_t probe =
        portable::min(first + (lane_index() + 1) * count, plan.num_requests);
    first +=
        count * __popc(__ballot_sync(all_lanes, plan.requests[probe].first_segment <= segment));
  }
  return first;
}

}  // namespace densefold::detail::cuda
