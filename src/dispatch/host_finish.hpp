#pragma once

#include "base/host_memory.hpp"
#include "base/thread_pool.hpp"
#include "dispatch/backend.hpp"
#include "dispatch/backends.hpp"

namespace densefold::detail {

/// The finishers, for any backend on the host: here the obvious loops are also the fast ones.
class host_finish {
 public:
  template <class Resources>
  explicit host_finish(Resources& shared) : costs_(shared.costs), threads_(shared.pool) {}

  void run(const finish_operation& op, buffers arguments, const input& in, outcome&);

 private:
  template <class Task>
  void for_each_tile(const Task& task) const;
  void stack_polarities(const std::uint8_t* counts) const;
  void pack_bits(const buffer& counts) const;
  template <class Real, class Out>
  void normalize(const Real* values, Out* out);

  call_costs& costs_;
  thread_pool threads_;
  host_scratch scratch_;
  finish_operation op_;
  buffer output_;
};

}  // namespace densefold::detail
