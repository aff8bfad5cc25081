#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/auto_backend.hpp"
#include "core/backend.hpp"
#include "core/host_memory.hpp"
#include "densefold/context.hpp"

namespace densefold::detail {

inline bool touches_device(buffers list) {
  bool found = false;
  for (const buffer& each : list) found |= each.memory == memory_kind::device;
  return found;
}

/// What a context is inside: it takes each operation to a backend, and keeps the report.
class dispatcher {
 public:
  dispatcher(std::string_view name, const context_options& options);

  static dispatcher& of(context& ctx) { return *ctx.dispatcher_; }

  /// Every public operation starts here, which empties the report.
  static dispatcher& start_call(context& ctx) { return of(ctx).start_call(); }
  dispatcher& start_call() {
    report_.costs = {};
    report_.events = {};
    report_.windows.clear();
    return *this;
  }

  /// Runs an operation of one push. The result is valid until the next operation.
  const outcome& run(const operation& op, buffers arguments, const input& in) {
    select(touches_device(arguments) || touches_device(in.parts)).run(op, arguments, in, outcome_);
    return outcome_;
  }

  /// Runs an operation in steps. `input_memory` is where all that is pushed will live.
  void begin(const operation& op, buffers arguments, memory_kind input_memory);
  void push(const input& in);
  const outcome& step(const stream_step& next);
  const outcome& finish();

  /// Throws `limit_error` past `max_output_bytes`.
  void check_output_size(std::string_view call, std::uint64_t size_bytes) const;
  /// Called before allocating a result: checks its size, and counts it.
  void admit_output(std::string_view call, std::uint64_t size_bytes);

  storage allocate(std::uint64_t size_bytes, memory_kind memory);
  /// Makes `room` hold at least so many bytes of that kind. Counted in the costs.
  void reserve(storage& room, std::uint64_t size_bytes, memory_kind memory);
  void copy(bytes_view from, mutable_bytes_view to);
  /// A copy from the device that is counted in the costs.
  void download(void* to, const void* from, std::uint64_t size_bytes);

  /// For the arguments that planning makes.
  host_scratch& plan_scratch() { return plan_scratch_; }

  /// What the event calls keep from one to the next: always the same type, made on first use.
  template <class State>
  State& event_state() {
    if (!event_state_) event_state_ = std::make_shared<State>(*this);
    return *static_cast<State*>(event_state_.get());
  }

  /// Where to keep what one operation hands to the next, for input in this memory.
  memory_kind working_memory(memory_kind input) const {
    const bool uses_gpu = !host_ || (auto_ && input == memory_kind::device);
    return uses_gpu ? memory_kind::device : memory_kind::host;
  }

  std::string_view name() const { return name_; }
  const context_options& options() const { return options_; }
  densefold::report& report() { return report_; }

 private:
  friend class auto_backend;

  struct route {
    backend* target = nullptr;
    std::string_view name;
  };

  backend& select(bool on_device) {
    const route& chosen = on_device ? device_route() : host_route_;
    report_.backend = chosen.name;
    return *chosen.target;
  }

  const route& device_route();
  backend& host() { return *host_; }
  /// The host's backend, for data on the device.
  backend& mirror();
  device_backend& gpu();
  bool has_gpu() const { return gpu_ != nullptr; }

  std::string name_;
  context_options options_;
  densefold::report report_;
  outcome outcome_;
  host_scratch plan_scratch_;
  std::shared_ptr<void> event_state_;

  std::unique_ptr<backend> host_;
  std::unique_ptr<device_backend> gpu_;  ///< Opened no sooner than it is needed.
  std::unique_ptr<backend> mirror_;
  std::unique_ptr<auto_backend> auto_;
  route host_route_;
  route device_route_;

  backend* active_ = nullptr;
  bool takes_one_push_ = false;
  bool was_pushed_ = false;
};

}  // namespace densefold::detail
