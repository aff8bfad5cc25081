#pragma once

#include "base/host_memory.hpp"
#include "cuda/runtime/gpu.hpp"
#include "dispatch/backend.hpp"

namespace densefold::detail::cuda {

/// The operations whose input and output must all be on the device at once, within the budget.
class whole_worker {
 public:
  explicit whole_worker(gpu& device) : device_(device) {}

  void run(const splat_operation& op, buffers arguments, const input& in, outcome&);
  void run(const patch_operation& op, buffers arguments, const input& in, outcome&);
  void run(const filter_operation& op, buffers arguments, const input& in, outcome& result);
  void run(const finish_operation& op, buffers arguments, const input& in, outcome&);

 private:
  gpu& device_;
  host_scratch tile_scratch_;
};

}  // namespace densefold::detail::cuda
