#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <exception>
#include <future>
#include <utility>
#include <vector>

#include "base/cancellation.hpp"
#include "base/thread_pool.hpp"

namespace densefold::detail {

/// Runs tasks that may throw on a pool of threads, which start on first use.
class worker_team {
 public:
  /// With 0, as many as a context would have.
  explicit worker_team(unsigned threads) : pool_(thread_count(threads)) {}

  unsigned size() const { return pool_.size(); }

  /// Calls `task(i, worker)` for each i below `count`, with a worker below `size`, and waits. If
  /// any threw, it then rethrows the exception of the lowest i.
  template <class Task>
  void run(std::size_t count, const Task& task) {
    failures_.assign(count, nullptr);
    std::atomic<std::size_t> next = 0;
    const auto workers = static_cast<unsigned>(std::min<std::size_t>(count, size()));
    pool_.run(workers, workers, [&](std::size_t worker) {
      for (std::size_t i = next++; i < count; i = next++) {
        try {
          task(i, worker);
        } catch (...) {
          failures_[i] = std::current_exception();
        }
      }
    });
    for (const std::exception_ptr& failure : failures_) {
      if (failure) std::rethrow_exception(failure);
    }
  }

 private:
  thread_pool pool_;
  std::vector<std::exception_ptr> failures_;
};

/// Runs `task` on a new thread, which blocks Ctrl-C so that the program's own threads get it. The
/// future's destructor waits for the task.
template <class Task>
std::future<void> in_background(Task task) {
  return std::async(std::launch::async, [task = std::move(task)] {
    block_stop_signals();
    task();
  });
}

}  // namespace densefold::detail
