#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <vector>

#include "base/thread_pool.hpp"
#include "densefold/events/view.hpp"
#include "densefold/tensor.hpp"
#include "dispatch/dispatcher.hpp"
#include "events/event_store.hpp"
#include "events/plan/window_plan.hpp"

namespace densefold::detail {

/// Runs many independent samples. On the CPU, it is faster to give each thread whole samples: most
/// are too small to divide, and the large ones then need no division into bands.
class sample_runner {
 public:
  explicit sample_runner(dispatcher& owner);

  /// Calls `task(dispatcher&, i)` for each sample, as a call of its own, and throws the error of
  /// the first that fails. The samples' costs are added to the owner's report, which also gets the
  /// sum of their tallies. The tasks read `inputs` and write `output`, and run in parallel only if
  /// the host can reach all of that memory.
  template <class Task>
  void run(std::uint64_t num_samples, std::span<const events::view> inputs,
           const mutable_tensor_view& output, const Task& task) {
    run_erased(num_samples, prepare_to_share(num_samples, inputs, output), &task,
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

  struct thread_state {
    std::unique_ptr<dispatcher> own;
    totals done{};
    std::exception_ptr failure{};
    std::uint64_t failed_sample = 0;
  };

  /// Returns whether threads are to share the samples. If so, they may now touch the memory.
  bool prepare_to_share(std::uint64_t num_samples, std::span<const events::view> inputs,
                        const mutable_tensor_view& output);
  void run_erased(std::uint64_t num_samples, bool is_shared, const void* task, task_function call);
  totals share(std::uint64_t num_samples, const void* task, task_function call);

  dispatcher& owner_;
  thread_pool pool_;
  std::vector<thread_state> threads_;
};

/// What a context's event calls keep, so that warm ones allocate nothing.
struct call_state {
  explicit call_state(dispatcher& owner) : runner(owner) {}

  static call_state& of(dispatcher& owner) { return owner.event_state<call_state>(); }

  storage unfinished;  ///< The accumulator's output, which is the finisher's input.
  event_store repaired;
  std::vector<window_place> places;
  detail::coverage coverage;
  sample_runner runner;
};

}  // namespace densefold::detail
