#pragma once

#include <cstddef>
#include <memory>

#include "densefold/report.hpp"

namespace densefold::detail {

/// Threads that start on first use, sleep when idle, and start afresh in a forked child.
/// It is exported for densefold::io.
class __attribute__((visibility("default"))) thread_pool {
 public:
  thread_pool(unsigned size, call_costs& costs);
  thread_pool(const thread_pool&) = delete;
  thread_pool& operator=(const thread_pool&) = delete;
  ~thread_pool();

  /// The most threads that can work at once, the caller included.
  unsigned size() const { return size_; }

  /// Calls `task(i)`, which must not throw, for each i below `num_tasks`, on at most `num_threads`
  /// threads, and waits. Thread i begins with task i, and so keeps its cache from round to round;
  /// the other tasks go in order to whichever thread is free. The caller is thread 0.
  template <class Task>
  void run(unsigned num_threads, std::size_t num_tasks, const Task& task) {
    if (num_threads <= 1 || num_tasks <= 1) {
      for (std::size_t i = 0; i < num_tasks; ++i) task(i);
      return;
    }
    run_round(num_threads, num_tasks, &task, [](const void* erased, std::size_t i) noexcept {
      (*static_cast<const Task*>(erased))(i);
    });
  }

 private:
  using task_function = void (*)(const void* task, std::size_t index) noexcept;
  class crew;

  void run_round(unsigned num_threads, std::size_t num_tasks, const void* task, task_function call);
  void forget_parents_threads();

  unsigned size_;
  call_costs& costs_;
  std::unique_ptr<crew> crew_;
};

}  // namespace densefold::detail
