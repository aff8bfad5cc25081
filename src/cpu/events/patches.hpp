#pragma once

#include "base/host_memory.hpp"
#include "cpu/resources.hpp"
#include "dispatch/backend.hpp"

namespace densefold::detail::cpu {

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

}  // namespace densefold::detail::cpu
