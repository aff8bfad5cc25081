#pragma once

#include "cuda/runtime/gpu.hpp"
#include "dispatch/backend.hpp"

namespace densefold::detail::cuda {

/// Finds every worker's hit for every prompt in one launch.
class fleet_engine {
 public:
  explicit fleet_engine(gpu& device) : device_(device) {}

  void run(const fleet_operation& op, buffers arguments, const input& in, outcome& result);

 private:
  gpu& device_;
};

}  // namespace densefold::detail::cuda
