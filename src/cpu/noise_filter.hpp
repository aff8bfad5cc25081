#pragma once

#include <cstdint>
#include <span>

#include "base/host_memory.hpp"
#include "cpu/resources.hpp"
#include "dispatch/operations/filter.hpp"

namespace densefold::detail::cpu {

/// Denoising and the refractory period. A plane has a *stamp* of each pixel's latest time. Threads
/// take a run of the events each, with a plane of their own, and first replay the run's halo: the
/// earlier events within reach.
///
/// Stamps have 32 bits where that is enough. They go on from one call to the next, after a gap as
/// long as the reach, so the planes need clearing only when the stamps run out.
class noise_engine {
 public:
  explicit noise_engine(resources& shared) : shared_(shared) {}

  /// For each event, whether it passes. Valid until the next call. There is at least one event.
  const bool* run(const filter_operation& op, const event_reader& events,
                  std::span<std::uint64_t> history);

 private:
  /// Returns the planes, and sets `first_stamp`, which no stamp in them is within reach of.
  std::uint32_t* narrow_planes(std::uint64_t size, std::uint64_t reach_us, std::uint64_t span_us,
                               std::uint64_t& first_stamp);

  resources& shared_;
  host_scratch passes_;
  host_scratch wide_;
  host_scratch narrow_;
  std::uint64_t last_stamp_ = 0;  ///< None in the narrow planes is greater.
};

}  // namespace densefold::detail::cpu
