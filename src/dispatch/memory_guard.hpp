#pragma once

#include <cstdint>
#include <vector>

#include "densefold/context.hpp"
#include "dispatch/backends.hpp"
#include "dispatch/buffer.hpp"

namespace densefold::detail {

/// What must end before the host touches some memory. Each includes those before it.
enum class pending_work : std::uint8_t {
  none,
  callers_stream,
  /// For managed memory: on a device without concurrent access, every kernel.
  managed_access,
};

/// Checks each buffer's *label* (the `memory_kind` that the caller gave it), and waits for GPU work
/// that may still be using the memory. Everything that a caller gives to a context passes through
/// here before it is read or written.
class memory_guard {
 public:
  /// When to ask CUDA about memory that is labelled as host memory. A CPU-only context never asks.
  enum class suspicion : std::uint8_t { never, once_cuda_has_started, always };

  /// Sets the options' `cuda_device` when it first sees device memory.
  memory_guard(context_options& options, call_costs& costs, bool is_for_a_gpu)
      : options_(options), costs_(costs), is_for_a_gpu_(is_for_a_gpu) {}

  void suspect(suspicion level) { suspicion_ = level; }
  /// From now on, labels are believed and nothing is waited for.
  void switch_off() { is_on_ = false; }

  /// Whether these buffers need checking. If not, they can be used immediately.
  bool concerns(buffers list) const {
    bool has_cuda_memory = false;
    for (const buffer& each : list) has_cuda_memory |= !is_pageable(each.memory);
    return (has_cuda_memory || suspects_host_memory()) && is_on_;
  }

  /// Throws `argument_error` if a label is wrong. Fills `located`, if given, with the buffers and
  /// the kinds of memory that they really are in.
  pending_work check(buffers list, std::vector<buffer>* located = nullptr);
  void wait_for(pending_work work);

  /// `check` and then `wait_for`, for memory that the host is about to touch.
  pending_work acquire(buffers list) {
    const pending_work work = check(list);
    wait_for(work);
    return work;
  }
  pending_work acquire(const buffer& one) { return acquire(buffers(&one, 1)); }

 private:
  bool suspects_host_memory() const {
    return suspicion_ != suspicion::never &&
           (suspicion_ == suspicion::always || has_cuda_started());
  }

  context_options& options_;
  call_costs& costs_;
  bool is_for_a_gpu_;
  suspicion suspicion_ = suspicion::never;
  bool is_on_ = true;
};

}  // namespace densefold::detail
