#pragma once

#include <cstdint>

#include "cuda/fold/plan.hpp"
#include "cuda/runtime/gpu.hpp"
#include "dispatch/backend.hpp"

namespace densefold::detail::cuda {

/// Folds with three kernel launches, however many requests there are. A single request is a batch
/// of one.
class fold_engine {
 public:
  explicit fold_engine(gpu& device) : device_(device) {}

  void run(const fold_operation& op, buffers arguments, const input& in, outcome& result);

 private:
  fold_plan make_plan(fold_operation model, buffers arguments,
                      std::span<const fold_request> requests);

  gpu& device_;
  fold_planner planner_;
  std::uint64_t hit_ = 0;
};

/// Finds the hits of prompts with the fold's first two kernels, but its own way of reading misses.
class prompt_engine {
 public:
  explicit prompt_engine(gpu& device) : device_(device) {}

  void run(const prompt_operation& op, buffers arguments, const input& in, outcome& result);

 private:
  gpu& device_;
  fold_planner planner_;
};

class highest_bit_engine {
 public:
  explicit highest_bit_engine(gpu& device) : device_(device) {}

  void run(const highest_bit_operation& op, buffers arguments, const input& in, outcome& result);

 private:
  gpu& device_;
  std::uint64_t length_ = 0;
};

}  // namespace densefold::detail::cuda
