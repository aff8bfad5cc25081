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
  static dispatcher& start_call(context& ctx) {
    dispatcher& self = of(ctx);
    self.report_.costs = {};
    self.report_.events = {};
    self.report_.windows.clear();
    return self;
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

  /// Called before allocating a result: refuses it past `max_output_bytes`, or counts it.
  void admit_output(std::string_view call, std::uint64_t size_bytes);

  storage allocate(std::uint64_t size_bytes, memory_kind memory);
  void copy(bytes_view from, mutable_bytes_view to);

  /// For the arguments that planning makes.
  host_scratch& plan_scratch() { return plan_scratch_; }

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
