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

  void begin(const fold_operation& op, buffers arguments);
  void push(const input& in);
  void finish(outcome& result);

 private:
  fold_plan make_plan(std::span<const fold_request> requests);

  gpu& device_;
  fold_planner planner_;
  fold_operation op_;
  buffers arguments_;
  std::uint64_t hit_ = 0;
};

/// Finds the hits of prompts with the fold's first two kernels, but its own way of reading misses.
class prompt_engine {
 public:
  explicit prompt_engine(gpu& device) : device_(device) {}

  void begin(const prompt_operation& op, buffers arguments) {
    op_ = op;
    arguments_ = arguments;
  }
  void push(const input& in);
  void finish(outcome&) { device_.wait_for_work(); }

 private:
  gpu& device_;
  fold_planner planner_;
  prompt_operation op_;
  buffers arguments_;
};

class highest_bit_engine {
 public:
  explicit highest_bit_engine(gpu& device) : device_(device) {}

  void begin(const highest_bit_operation& op, buffers) { num_bits_ = op.num_bits; }
  void push(const input& in);
  void finish(outcome& result);

 private:
  gpu& device_;
  std::uint64_t num_bits_ = 0;
  std::uint64_t length_ = 0;
};

}  // namespace densefold::detail::cuda
