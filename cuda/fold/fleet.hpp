#pragma once

#include "cuda/runtime/gpu.hpp"
#include "dispatch/backend.hpp"

namespace densefold::detail::cuda {

/// Finds every worker's hit for every prompt in one launch. A batch that does not fit is halved.
class fleet_engine {
 public:
  explicit fleet_engine(gpu& device) : device_(device) {}

  void run(const fleet_operation& op, buffers arguments, const input& in, outcome& result);

 private:
  void find_hits(const fleet_operation& op, const buffer& rules,
                 std::span<const fleet_request> requests, const buffer& masks, const buffer& hits);

  gpu& device_;
};

}  // namespace densefold::detail::cuda
