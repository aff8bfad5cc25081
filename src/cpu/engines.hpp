#pragma once

// The engines that fit in one file each: splat.cpp, hats.cpp and filter.cpp.

#include "base/host_memory.hpp"
#include "cpu/resources.hpp"
#include "dispatch/backend.hpp"

namespace densefold::detail::cpu {

/// Voxel grids of events with fractional coordinates. A thread takes the next whole bin, and sums
/// it in a private plane from the events on either side of the bin's centre.
class splat_engine {
 public:
  explicit splat_engine(resources& shared) : shared_(shared) {}

  void run(const splatter& splat, dtype type, void* output);

 private:
  resources& shared_;
  host_scratch planes_;
};

/// HATS. Each thread goes through all events, and pairs those of its own groups. It keeps them in a
/// ring, each linked to the one before it in its group.
class hats_engine {
 public:
  explicit hats_engine(resources& shared) : shared_(shared) {}

  void run(const hats_rule& op, const pixel_mover& mover, const event_reader& events, dtype type,
           void* output);

 private:
  resources& shared_;
  host_scratch sums_;
  host_scratch groups_;
  host_scratch rings_;
};

/// Event filters. Reads the events once, or twice with a noise filter. A thread filters the next
/// chunk into its own buffer, waits for the chunk before to learn its place in the output, and
/// writes its events there.
class filter_engine {
 public:
  explicit filter_engine(resources& shared) : shared_(shared) {}

  void run(const filter_operation& op, buffers arguments, const input& in, outcome& result);

 private:
  /// For each event from `op.first` on, whether it passes the noise filter.
  const bool* apply_noise_filter(const filter_operation& op, const event_reader& events);

  resources& shared_;
  host_scratch passes_;
  host_scratch planes_;
  host_scratch chunks_;
};

}  // namespace densefold::detail::cpu
