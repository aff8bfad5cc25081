#pragma once

#include <optional>

#include "dispatch/backend.hpp"

namespace densefold::detail {

class dispatcher;

/// Hands each operation to the CPU or the GPU, by its size and where its data lives. A stream
/// is placed by its first push. docs/memory.md has the rules.
class auto_backend final : public backend {
 public:
  explicit auto_backend(dispatcher& owner);

  std::string_view name() const override { return "cpu"; }
  backend_capabilities capabilities() const override {
    return {.uses_threads = true, .may_use_gpu = true};
  }

  /// Says whether the caller has put any of the next operation's data on the device.
  void expect_device_memory(bool is_on_device) { is_on_device_ = is_on_device; }

  /// Starts CUDA, and returns whether the GPU can run kernels.
  bool has_kernels();

  void run(const operation& op, buffers arguments, const input& in, outcome& result) override;
  void begin(const job_operation& job, buffers arguments) override;
  void push(const input& in) override;
  void pull(const pull_request& request, stream_progress& progress) override;

 private:
  /// Calls `start` with the chosen backend. If the GPU was chosen only for speed and fails, calls
  /// it again with the CPU.
  template <class Start>
  void place(const operation& op, buffers arguments, const input& in, const Start& start);
  bool is_worth_the_gpu(const job_operation& job, const buffer& output, const input& in);

  dispatcher& owner_;
  double speedup_;  ///< How much faster the host works than on one thread.
  /// What the GPU would have saved so far, had it been running.
  double forgone_seconds_ = 0;
  bool has_given_up_on_gpu_ = false;

  operation job_;
  buffers arguments_;
  std::optional<input> first_push_;
  bool is_on_device_ = false;
  backend* chosen_ = nullptr;  ///< Null until the stream has been placed.
};

}  // namespace densefold::detail
