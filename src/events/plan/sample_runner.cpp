#include "events/plan/sample_runner.hpp"

#include <algorithm>
#include <atomic>

#include "base/thread_pool.hpp"
#include "dispatch/buffer.hpp"
#include "dispatch/operations/event_math.hpp"
#include "events/event_input.hpp"
#include "events/plan/checks.hpp"

namespace densefold::detail {

void sample_runner::totals::add(const call_costs& more_costs, const event_tally& more_events) {
  const std::uint64_t scratch_bytes = std::max(costs.scratch_bytes, more_costs.scratch_bytes);
  add_to(costs, more_costs);
  costs.scratch_bytes = scratch_bytes;
  add_to(events, more_events);
}

sample_runner::sample_runner(dispatcher& owner) : owner_(owner), pool_(owner.pool()) {}

bool sample_runner::prepare_to_share(std::uint64_t num_samples,
                                     std::span<const events::view> inputs,
                                     const mutable_tensor_view& output) {
  const auto is_on_device = [](const auto& each) { return each.memory == memory_kind::device; };
  if (pool_.size() < 2 || num_samples < pool_.size() || !owner_.capabilities().uses_threads ||
      is_on_device(output) || std::ranges::any_of(inputs, is_on_device)) {
    return false;
  }
  memory_guard& guard = owner_.guard();
  const buffer written = buffer_of(output);
  pending_work work = guard.check({&written, 1});
  for (const events::view& each : inputs) {
    const event_input in("batch", each, coordinates::fractional);
    work = std::max(work, guard.check(in.get().parts));
  }
  guard.wait_for(work);
  return true;
}

void sample_runner::run_erased(std::uint64_t num_samples, bool is_shared, const void* task,
                               task_function call) {
  report& result = owner_.report();
  totals all;
  if (is_shared) {
    all = share(num_samples, task, call);
    all.add(result.costs, {});
    result.backend = threads_[0].own->name();
  } else {
    all.add(result.costs, {});
    for (std::uint64_t i = 0; i < num_samples; ++i) {
      call(task, owner_.start_call(), i);
      all.add(result.costs, result.events);
    }
  }
  result.costs = all.costs;
  result.events = all.events;
  result.windows.clear();
}

sample_runner::totals sample_runner::share(std::uint64_t num_samples, const void* task,
                                           task_function call) {
  context_options alone = owner_.options();
  alone.threads = 1;
  while (threads_.size() < pool_.size()) {
    threads_.push_back({std::make_unique<dispatcher>("cpu", alone, thread_pool())});
    threads_.back().own->guard().switch_off();
    ++owner_.report().costs.allocations;
  }
  // Thread k starts with sample k, so that one call warms up every thread's dispatcher.
  std::atomic<std::uint64_t> next = threads_.size();
  pool_.run(pool_.size(), threads_.size(), [&](std::size_t thread) {
    thread_state& state = threads_[thread];
    state.done = {};
    state.failed_sample = num_samples;
    for (std::uint64_t i = thread; i < num_samples; i = next++) {
      try {
        call(task, state.own->start_call(), i);
        state.done.add(state.own->report().costs, state.own->report().events);
      } catch (...) {
        state.failure = std::current_exception();
        state.failed_sample = i;
        next = num_samples;
      }
    }
  });
  const thread_state& first = *std::ranges::min_element(threads_, {}, &thread_state::failed_sample);
  if (first.failed_sample < num_samples) std::rethrow_exception(first.failure);
  totals all;
  std::uint64_t scratch_bytes = 0;
  for (const thread_state& each : threads_) {
    all.add(each.done.costs, each.done.events);
    scratch_bytes += each.done.costs.scratch_bytes;
  }
  all.costs.scratch_bytes = scratch_bytes;
  return all;
}

}  // namespace densefold::detail
