// The CUDA backend: its engines, and what surrounds every call (the device, stream order, errors).

#include <exception>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/errors.hpp"
#include "cuda/accumulate/engine.hpp"
#include "cuda/filter/engine.hpp"
#include "cuda/finish.hpp"
#include "cuda/fold/engine.hpp"
#include "cuda/fold/fleet.hpp"
#include "cuda/runtime/driver.hpp"
#include "cuda/runtime/gpu.hpp"
#include "cuda/runtime/memory.hpp"
#include "dispatch/backends.hpp"
#include "dispatch/engine_set.hpp"

namespace densefold::detail {
namespace cuda {
namespace {

using cuda_engines =
    engine_set<device_backend, gpu, fold_engine, highest_bit_engine, prompt_engine, survey_engine,
               job_engine, filter_engine, pack_engine, fleet_engine>;

/// A base class listed before the engines, so that it is destroyed after them. It keeps their
/// device current until then.
class closing_scope {
 protected:
  std::optional<device_scope> scope_;
};

class cuda_backend final : closing_scope, public cuda_engines {
 public:
  using engine_set::engine_set;

  ~cuda_backend() override {
    if (is_forked()) return;
    scope_.emplace(resources().device());
    // The engines' memory goes before the device's streams do.
    resources().drain_own_work();
  }

  std::string_view name() const override { return "cuda"; }
  backend_capabilities capabilities() const override {
    return {.runs_on_gpu = true, .may_use_gpu = true};
  }

  void require_kernels() override {
    if (!has_kernels_) on_device([](gpu& device) { load_a_kernel(device.device()); });
    has_kernels_ = true;
  }

  void run(const operation& op, buffers arguments, const input& in, outcome& result) override {
    start_operation(false, [&](gpu& device) {
      device.note_managed_memory(arguments);
      engine_set::run(op, arguments, admit(in, true), result);
      device.pages().finish();
      device.scratch().release_spill();
    });
  }

  std::shared_ptr<job_ticket> enqueue(const job_operation& job, buffers arguments,
                                      const input& in) override {
    std::shared_ptr<job_ticket> queued;
    start_operation(true, [&](gpu& device) {
      device.note_managed_memory(arguments);
      queued = jobs().try_to_queue(job, arguments, admit(in, false));
      if (queued) device.leave_queued();
    });
    outcome unused;
    if (!queued) run(job, arguments, in, unused);
    return queued;
  }

  void begin(const job_operation& job, buffers arguments) override {
    start_operation(false, [&](gpu& device) {
      is_unfinished_ = true;
      device.note_managed_memory(arguments);
      engine_set::begin(job, arguments);
    });
  }

  void push(const input& in) override {
    continue_operation(false, [&](gpu& device) {
      device.pages().finish();
      engine_set::push(admit(in, true));
    });
  }

  void pull(const pull_request& request, stream_progress& progress) override {
    continue_operation(false, [&](gpu&) {
      engine_set::pull(request, progress);
      is_unfinished_ = !request.is_end || progress.num_made >= request.num_wanted || progress.fault;
    });
  }

  storage allocate(std::uint64_t size_bytes, memory_kind memory, bool in_stream_order) override {
    storage made;
    on_device([&](gpu& device) { made = device.allocate(size_bytes, memory, in_stream_order); });
    return made;
  }

  storage allocate_input(std::uint64_t size_bytes) override {
    storage made;
    on_device([&](gpu& device) {
      made = device.allocate(size_bytes, memory_kind::managed);
      advise_read_mostly(made, true);
    });
    return made;
  }

  void allow_spills(bool may_spill) override { resources().allow_spills(may_spill); }

  void copy(bytes_view from, mutable_bytes_view to) override {
    on_device([&](gpu& device) {
      device.follow_caller();
      // The driver may read pageable memory at once.
      if (is_pageable(from.memory)) device.work().wait();
      device.work().copy(to.data, from.data, from.size);
      device.work().wait();
    });
  }

 private:
  template <class Action>
  void on_device(const Action& action) {
    require_not_forked();
    gpu& device = resources();
    const device_scope scope(device.device());
    scope.require_entered();
    action(device);
  }

  template <class Action>
  void start_operation(bool may_capture, const Action& action) {
    failure_ = nullptr;
    continue_operation(may_capture, [&](gpu& device) {
      if (std::exchange(is_unfinished_, false)) device.abandon_work();
      action(device);
    });
  }

  template <class Action>
  void continue_operation(bool may_capture, const Action& action) {
    // Part of the failed step may have been done, so going on would give wrong results.
    if (failure_) std::rethrow_exception(failure_);
    on_device([&](gpu& device) {
      const bool is_capturing = device.follow_caller(may_capture);
      try {
        action(device);
      } catch (...) {
        // Queued work must not touch the caller's memory once the call has ended.
        if (!is_capturing) device.abandon_work();
        failure_ = std::current_exception();
        throw;
      }
    });
  }

  /// Returns the input as the engines are to see it: host memory that kernels can read in place
  /// counts as the device's. A call that does not wait must be done with pageable memory when it
  /// returns, and so still copies that.
  input admit(input in, bool will_wait) {
    gpu& device = resources();
    device.note_managed_memory(in.parts);
    if (reads_pinned_) {
      admitted_parts_.assign(in.parts.begin(), in.parts.end());
      for (buffer& part : admitted_parts_) {
        if (part.memory == memory_kind::pinned ||
            (is_pageable(part.memory) && reads_pageable_ && will_wait)) {
          part.memory = memory_kind::device;
        }
      }
      in.parts = admitted_parts_;
    }
    // The host reads pageable input, in our code or in the driver, outside the stream's order. So
    // earlier work on the stream must finish first.
    if (will_wait && has_pageable_part(in)) device.wait_for_caller();
    return in;
  }

  bool reads_pinned_ = reads_in_place(resources().device(), memory_kind::pinned);
  bool reads_pageable_ = reads_in_place(resources().device(), memory_kind::host);
  std::vector<buffer> admitted_parts_;
  std::exception_ptr failure_;
  bool is_unfinished_ = false;
  bool has_kernels_ = false;
};

}  // namespace
}  // namespace cuda

backend_info probe_cuda_backend() {
  const cuda::device_probe devices = cuda::count_devices();
  backend_info found{"cuda", false, devices.why_none};
  for (int device = 0; device < devices.count; ++device) {
    const std::string obstacle = cuda::why_no_kernels(device);
    found.available |= obstacle.empty();
    found.detail += concat(device == 0 ? "" : "; ", "cuda:", device, " ",
                           cuda::describe_device(device), obstacle.empty() ? "" : ": ", obstacle);
  }
  return found;
}

std::unique_ptr<device_backend> open_cuda_backend(backend_settings settings, int device) {
  cuda::start_device(device);
  const cuda::device_scope scope(device);
  scope.require_entered();
  return std::make_unique<cuda::cuda_backend>(settings, device);
}

}  // namespace densefold::detail
