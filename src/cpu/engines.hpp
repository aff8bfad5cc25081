#pragma once

#include "base/host_memory.hpp"
#include "cpu/resources.hpp"
#include "dispatch/backend.hpp"

namespace densefold::detail::cpu {

/// Any free thread makes a whole bin, in a plane of its own, from the events on either side of it.
class splat_worker {
 public:
  explicit splat_worker(resources& shared) : shared_(shared) {}

  void run(const splat_operation& op, buffers arguments, const input& in, outcome&);

 private:
  resources& shared_;
  host_scratch planes_;
};

/// HATS. Each thread goes through all events, and pairs those of its own groups. It keeps them in a
/// ring, each linked to the one before it in its group.
class patch_worker {
 public:
  explicit patch_worker(resources& shared) : shared_(shared) {}

  void run(const patch_operation& op, buffers arguments, const input& in, outcome&);

 private:
  resources& shared_;
  host_scratch sums_;
  host_scratch groups_;
  host_scratch rings_;
};

/// Reads the events once, unless their company matters. Any free thread filters the next piece into
/// its cache, learns from the piece before where its events go, and writes them there.
class filter_worker {
 public:
  explicit filter_worker(resources& shared) : shared_(shared) {}

  void run(const filter_operation& op, buffers arguments, const input& in, outcome& result);

 private:
  /// For each event from `op.first` on, whether its company lets it stay.
  const bool* apply_noise_filter(const filter_operation& op, const event_reader& events);

  resources& shared_;
  host_scratch verdicts_;
  host_scratch planes_;
  host_scratch pieces_;
};

}  // namespace densefold::detail::cpu
