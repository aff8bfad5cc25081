#pragma once

// HATS, in a job. It takes the place of `scatter_events` and `finish_planes`.

#include <cstdint>

#include "cuda/accumulate/kernels.hpp"
#include "cuda/runtime/workspace.hpp"

namespace densefold::detail::cuda {

/// All the samples' events, which their segments share. Each sample's are sorted by group, and a
/// group's by time. An event's *position* is its place in that order.
struct group_index {
  /// What a stream's index can take for each event, with its room to spare.
  static constexpr std::uint64_t event_bytes = 96;

  grouped_event* events = nullptr;     ///< By position. The sorts first use it for their keys.
  std::uint32_t* numbers = nullptr;    ///< By position: the event's number in the whole batch.
  std::uint32_t* positions = nullptr;  ///< By that number.
  std::uint32_t* by_time = nullptr;    ///< The numbers, after the first sort.
  std::byte* sort_scratch = nullptr;

  /// With room for `room` events, of which there are `num_events` so far. Both are below 2^31.
  static group_index in(arrangement& memory, std::uint64_t room, std::uint64_t num_events);
};

/// A segment's plane has its sums, and then the sizes of its groups.
DENSEFOLD_HOST_DEVICE constexpr std::uint64_t hats_plane_bytes(const job_operation& job) {
  const hats_rule rule = job.hats_for(job.cells.remap);
  return rule.values() * sizeof(patch_sum) + rule.groups() * sizeof(std::uint64_t);
}

void index_groups(gpu& device, const segment_pass& pass, const group_index& index,
                  std::uint64_t num_events);
void pair_events(gpu& device, const segment_pass& pass, const group_index& index,
                 std::uint64_t blocks_each);
void finish_patches(gpu& device, const segment_pass& pass);

}  // namespace densefold::detail::cuda
