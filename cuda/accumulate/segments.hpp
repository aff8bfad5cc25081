#pragma once

#include <cstdint>

#include "cuda/accumulate/kernels.hpp"
#include "cuda/hats.hpp"
#include "cuda/runtime/gpu.hpp"

namespace densefold::detail::cuda {

/// What the host knows of a pass's events, for choosing kernels and the sizes of their grids.
struct event_load {
  std::uint64_t most_in_a_segment = 0;
  std::uint64_t usual_in_a_segment = 0;
  bool has_fractions = false;  ///< Whether any sample's coordinates are floats.
  bool has_integers = false;   ///< Whether any sample's are integers.
};

/// Makes whole segments from events that have been checked, as many in a pass as have room.
class segment_kernels {
 public:
  segment_kernels() = default;
  /// For passes of about `num_segments` segments of this load.
  segment_kernels(const gpu& device, const job_operation& job, const event_load& load,
                  std::uint64_t num_segments);

  /// The scratch of one segment.
  std::uint64_t segment_bytes() const;
  /// Gives the pass scratch for `num_segments` segments.
  void arrange(arrangement& memory, std::uint64_t num_segments, segment_pass& pass) const;
  /// `index` is only for HATS.
  void run(gpu& device, const segment_pass& pass, const event_load& load,
           const group_index& index) const;

 private:
  std::uint64_t num_slices_ = 0;
  std::uint64_t plane_bytes_ = 0;  ///< Of all of a segment's planes. 0 in shared memory.
  std::uint64_t plain_cells_ = 0;  ///< Of all of its planes before a map.
  std::uint64_t num_tiles_ = 0;    ///< Of `moments`.
  bool has_narrow_cells_ = false;
};

/// How many blocks should share each of `num_slices` slices, which have these events between them.
std::uint64_t blocks_for_each_slice(std::uint64_t num_slices, std::uint64_t usual_events,
                                    std::uint64_t most_events, std::uint64_t block_events);

}  // namespace densefold::detail::cuda
