#pragma once

#include <algorithm>
#include <cstdint>

#include "core/thread_pool.hpp"

namespace densefold::detail {

/// A backend's threads, for an engine that also serves backends without any.
class optional_pool {
 public:
  optional_pool() = default;
  template <class Resources>
  explicit optional_pool(Resources& shared) {
    if constexpr (requires { shared.pool; }) pool_ = &shared.pool;
  }

  /// As `thread_pool::run`, on as many of the threads as are `useful`.
  template <class Task>
  void run(std::uint64_t useful, std::uint64_t num_tasks, const Task& task) const {
    if (pool_ != nullptr) {
      return pool_->run(std::min<std::uint64_t>(useful, pool_->size()), num_tasks, task);
    }
    for (std::uint64_t i = 0; i < num_tasks; ++i) task(i);
  }

 private:
  thread_pool* pool_ = nullptr;
};

}  // namespace densefold::detail
