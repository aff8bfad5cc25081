// Calls that only queue, and the errors that they leave for later.

#include "densefold/events/queue.hpp"

#include <unistd.h>

#include <atomic>
#include <exception>
#include <iostream>
#include <mutex>
#include <utility>

#include "events/plan/call.hpp"

namespace densefold::detail {

class queued_call {
 public:
  /// `output_for(job_call&)` checks or allocates the output, once the call is planned.
  template <class OutputFor>
  static events::pending start(context& ctx, const call_request& request,
                               std::optional<dtype> fallback, std::optional<void*> cuda_stream,
                               const OutputFor& output_for) {
    dispatcher& dispatch = dispatcher::of(ctx);
    call_state& state = call_state::start(dispatch, false);
    if (state.spare.empty()) state.spare.push_back(std::make_shared<queued_call>());
    std::shared_ptr<queued_call> made = state.spare.back();
    {
      const dispatcher::queue_scope scope(dispatch, cuda_stream);
      made->call_.plan(dispatch, request, fallback);
      made->ticket_ = made->call_.enqueue(dispatch, output_for(made->call_));
    }
    made->report_.backend = dispatch.report().backend;
    made->report_.costs = dispatch.report().costs;
    made->report_.windows.clear();
    made->was_seen_ = false;
    state.spare.pop_back();
    // A graph's call belongs to its handle alone.
    if (!made->is_captured()) state.queued.push_back(made);
    return events::pending(std::move(made));
  }

  queued_call() = default;
  queued_call(const queued_call&) = delete;
  queued_call& operator=(const queued_call&) = delete;

  /// With its context and its handles gone, there is no one left to throw to.
  ~queued_call() {
    if (was_seen_ || is_captured() || getpid() != process_) return;
    try {
      wait();
    } catch (const std::exception& unseen) {
      std::cerr << "densefold: a queued call failed, and was never waited for: " << unseen.what()
                << '\n';
    }
  }

  bool is_done() const {
    const std::unique_lock locked(lock_, std::try_to_lock);
    return locked && (!ticket_ || ticket_->is_done());
  }

  const report& wait() {
    const std::scoped_lock locked(lock_);
    if (!was_seen_ || is_captured()) conclude();
    was_seen_ = true;
    if (failure_) std::rethrow_exception(failure_);
    return report_;
  }

  std::vector<report> sample_reports() {
    std::vector<report> reports;
    call_.report_samples(wait().backend, reports);
    return reports;
  }

  /// Forgets the calls that are done and have no handle, and throws the first unseen error of
  /// those. With `waits`, it waits for them.
  static void retire(call_state& state, bool waits) {
    for (auto next = state.queued.begin(); next != state.queued.end();) {
      const bool has_handle = next->use_count() > 1;
      if (has_handle && !(*next)->was_seen_) {
        ++next;
        continue;
      }
      // A context's calls end in the order in which they were queued.
      if (!waits && !(*next)->is_done()) return;
      const std::shared_ptr<queued_call> call = std::move(*next);
      next = state.queued.erase(next);
      if (!has_handle) state.spare.push_back(call);
      if (!call->was_seen_) call->wait();
    }
  }

  static void wait_for_all(call_state& state) {
    for (const std::shared_ptr<queued_call>& each : state.queued) {
      if (!each->was_seen_) each->wait();
    }
    retire(state, true);
  }

 private:
  bool is_captured() const { return ticket_ && ticket_->is_captured(); }

  void conclude() {
    failure_ = nullptr;
    try {
      call_costs of_the_wait;
      if (ticket_) ticket_->collect(call_.arguments(), of_the_wait);
      call_.conclude(report_);
    } catch (const error&) {
      failure_ = std::current_exception();
    }
    if (!is_captured()) ticket_.reset();
  }

  mutable std::mutex lock_;  ///< Any thread may wait.
  pid_t process_ = getpid();
  job_call call_;
  std::shared_ptr<job_ticket> ticket_;
  report report_;
  std::exception_ptr failure_;
  std::atomic<bool> was_seen_ = true;  ///< Its report or its error has been given to the caller.
};

call_state& call_state::start(dispatcher& dispatch, bool waits) {
  auto& state = dispatch.start_call().event_state<call_state>();
  if (!state.queued.empty()) queued_call::retire(state, waits);
  return state;
}

namespace {

events::pending enqueue_request_into(context& ctx, const call_request& request,
                                     const mutable_tensor_view& out,
                                     std::optional<void*> cuda_stream) {
  return queued_call::start(ctx, request, out.dtype, cuda_stream, [&](job_call& call) {
    call.check(dispatcher::of(ctx), out);
    return out;
  });
}

events::queued_tensor enqueue_request(context& ctx, const call_request& request,
                                      std::optional<void*> cuda_stream) {
  tensor values;
  events::pending done =
      queued_call::start(ctx, request, std::nullopt, cuda_stream, [&](job_call& call) {
        values = call.allocate(ctx);
        return mutable_tensor_view(values);
      });
  return {std::move(values), std::move(done)};
}

}  // namespace
}  // namespace densefold::detail

namespace densefold::events {

bool pending::is_done() const { return call_->is_done(); }
const report& pending::wait() const { return call_->wait(); }
std::vector<report> pending::sample_reports() const { return call_->sample_reports(); }

pending enqueue_into(context& ctx, const view& events, const representation& what,
                     const mutable_tensor_view& out, std::optional<void*> cuda_stream) {
  return densefold::detail::enqueue_request_into(ctx, {{&events, 1}, what}, out, cuda_stream);
}

pending enqueue_batch_into(context& ctx, std::span<const view> samples, const representation& what,
                           const mutable_tensor_view& out, std::optional<void*> cuda_stream,
                           const batch_options& options) {
  return densefold::detail::enqueue_request_into(ctx, {samples, what, &options}, out, cuda_stream);
}

queued_tensor enqueue(context& ctx, const view& events, const representation& what,
                      std::optional<void*> cuda_stream) {
  return densefold::detail::enqueue_request(ctx, {{&events, 1}, what}, cuda_stream);
}

queued_tensor enqueue_batch(context& ctx, std::span<const view> samples, const representation& what,
                            std::optional<void*> cuda_stream, const batch_options& options) {
  return densefold::detail::enqueue_request(ctx, {samples, what, &options}, cuda_stream);
}

void wait_for_queued(context& ctx) {
  using namespace densefold::detail;
  queued_call::wait_for_all(dispatcher::of(ctx).event_state<call_state>());
}

}  // namespace densefold::events
