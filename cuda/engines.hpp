#pragma once

// The engines that fit in one file each: filter.cu and finish.cu. They need all of their input and
// output on the device at once, within the budget.

#include "cuda/accumulate/queue.hpp"
#include "cuda/runtime/gpu.hpp"
#include "dispatch/backend.hpp"

namespace densefold::detail::cuda {

class filter_engine {
 public:
  explicit filter_engine(gpu& device) : device_(device), repaired_(device) {}

  void run(const filter_operation& op, buffers arguments, const input& in, outcome& result);

 private:
  gpu& device_;
  device_queue repaired_;
};

class pack_engine {
 public:
  explicit pack_engine(gpu& device) : device_(device) {}

  void run(const pack_operation& op, buffers arguments, const input& in, outcome&);

 private:
  gpu& device_;
};

}  // namespace densefold::detail::cuda
