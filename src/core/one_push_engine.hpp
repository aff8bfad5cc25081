#pragma once

#include "core/backend.hpp"

namespace densefold::detail {

/// An engine that has nothing to do until its one push. `Worker` is constructed from the backend's
/// resources, and has `run(op, arguments, input, outcome&)`, which blocks.
template <class Operation, class Worker>
class one_push_engine {
 public:
  template <class Resources>
  explicit one_push_engine(Resources& shared) : worker_(shared) {}

  void begin(const Operation& op, buffers arguments) {
    op_ = &op;
    arguments_ = arguments;
    result_ = {};
  }
  void push(const input& in) { worker_.run(*op_, arguments_, in, result_); }
  void finish(outcome& result) const { result = result_; }

 private:
  Worker worker_;
  const Operation* op_ = nullptr;
  buffers arguments_;
  outcome result_;
};

}  // namespace densefold::detail
