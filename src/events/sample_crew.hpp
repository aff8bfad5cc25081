#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <vector>

#include "core/dispatcher.hpp"
#include "core/thread_pool.hpp"

namespace densefold::detail {

/// Runs many independent samples. On the CPU, threads do better with a sample each than sharing
/// one: most are too small to share, and the others are spared the bands.
class sample_crew {
 public:
  explicit sample_crew(dispatcher& owner);

  /// Calls `task(dispatcher&, i)` for each sample, as a call of its own, and throws the error of
  /// the first that fails. The owner's report is left with its costs so far plus theirs, and the
  /// sum of their tallies. Only samples that are all `on_host`, input and output, are shared.
  template <class Task>
  void run(std::uint64_t num_samples, bool on_host, const Task& task) {
    run_erased(num_samples, on_host, &task,
               [](const void* erased, dispatcher& own, std::uint64_t i) {
                 (*static_cast<const Task*>(erased))(own, i);
               });
  }

 private:
  using task_function = void (*)(const void* task, dispatcher& own, std::uint64_t index);

  struct totals {
    call_costs costs{};
    event_tally events{};

    void add(const call_costs& more_costs, const event_tally& more_events);
  };

  struct member {
    std::unique_ptr<dispatcher> own;
    totals done{};
    std::exception_ptr failure{};
    std::uint64_t failed_sample = 0;
  };

  void run_erased(std::uint64_t num_samples, bool on_host, const void* task, task_function call);
  totals share(std::uint64_t num_samples, const void* task, task_function call);

  dispatcher& owner_;
  thread_pool pool_;
  std::vector<member> members_;
};

}  // namespace densefold::detail
