#pragma once

#include "base/host_memory.hpp"
#include "cpu/resources.hpp"
#include "dispatch/backend.hpp"

namespace densefold::detail::cpu {

/// Folds 64 workers a word, on the calling thread. The cost is linear in the blocks and the
/// workers, whatever the windows and the misses.
class fleet_engine {
 public:
  explicit fleet_engine(resources& shared) : shared_(shared) {}

  void run(const fleet_operation& op, buffers arguments, const input& in, outcome& result);

 private:
  resources& shared_;
  host_scratch scratch_;
};

}  // namespace densefold::detail::cpu
