#pragma once

#include "dispatch/backend.hpp"

namespace densefold::detail {

class dispatcher;

/// Hands each operation to the CPU or the GPU, by its size and where its data lives. One that comes
/// in steps is placed by its first push. docs/memory.md has the rules.
class auto_backend final : public backend {
 public:
  explicit auto_backend(dispatcher& owner);

  std::string_view name() const override { return "cpu"; }
  backend_capabilities capabilities() const override {
    return {.uses_threads = true, .may_use_gpu = true};
  }

  /// Says whether the caller has put any of the next operation's data on the device.
  void expect_device_memory(bool is_on_device) { is_on_device_ = is_on_device; }

  void begin(const operation& op, buffers arguments) override;
  void push(const input& in) override;
  void step(const stream_step& next, outcome& result) override;
  void finish(outcome& result) override;
  void run(const operation& op, buffers arguments, const input& in, outcome& result) override;

 private:
  /// Calls `start` with the chosen backend. If the GPU was chosen only for speed and fails, calls
  /// it again with the CPU.
  template <class Start>
  void place(const operation& op, buffers arguments, const input& in, const Start& start);
  /// For data on the device: the GPU, unless it can run no kernel.
  backend& gpu_or_mirror();
  bool is_worth_the_gpu(const accumulate_operation& op, const buffer& output, const input& in);
  void begin_with(const input* first_push);

  dispatcher& owner_;
  double speedup_;  ///< How much faster the host works than on one thread.
  /// What the GPU would have saved so far, had it been running.
  double forgone_seconds_ = 0;
  bool has_given_up_on_gpu_ = false;

  operation op_;
  buffers arguments_;
  bool is_on_device_ = false;
  backend* chosen_ = nullptr;  ///< Null until the operation has been placed.
};

}  // namespace densefold::detail
