#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "cuda/accumulate/kernels.hpp"
#include "cuda/runtime/driver.hpp"
#include "cuda/runtime/gpu.hpp"
#include "dispatch/backend.hpp"

namespace densefold::detail::cuda {

/// What the kernels tell the host of a job, as one block of memory.
struct job_status {
  std::byte* start = nullptr;
  std::uint64_t num_samples = 0;
  std::uint64_t length = 0;

  event_fault* faults() const { return reinterpret_cast<event_fault*>(start); }
  sample_findings* findings() const {
    return reinterpret_cast<sample_findings*>(faults() + num_samples);
  }
  placement* placements() const { return reinterpret_cast<placement*>(findings() + num_samples); }

  std::uint64_t fault_bytes() const { return num_samples * sizeof(event_fault); }
  std::uint64_t size_bytes() const {
    return fault_bytes() + num_samples * (sizeof(sample_findings) + length * sizeof(placement));
  }
};

/// What a queued job needs until it is done: its pinned memory, and the point at which it ends.
class ticket final : public job_ticket {
 public:
  explicit ticket(int device) : device_(device) {}
  ~ticket() override;

  /// Pinned memory, which it keeps for its next job.
  std::byte* reserve(gpu& device, std::uint64_t size_bytes);
  std::uint64_t pinned_bytes() const { return pinned_.size_bytes(); }

  /// Makes it the ticket of a job that goes into a graph. Returns device memory that is the graph's
  /// own, since a launch may come at any time.
  std::byte* capture(std::uint64_t scratch_bytes);
  /// A graph does not clear its faults, so that no launch can hide that of an earlier one.
  void keep_faults(const job_status& on_device);

  /// Marks the job's end, after which `on_host` has its status.
  void close(gpu& device, const job_status& on_host, std::span<const sample> samples);
  /// Blocks, and returns that status.
  const job_status& wait(call_costs& costs);

  bool is_captured() const override { return graph_.has_value(); }
  bool is_done() const override;
  void collect(buffers arguments, call_costs& costs) override;

 private:
  struct graph_state {
    storage scratch;
    stream outside;  ///< For work that is no part of the graph.
    job_status on_device{};
  };

  /// It comes first, so that the device is current while the other members are destroyed.
  std::optional<device_scope> closing_;
  int device_;
  storage pinned_;
  marker done_;
  job_status status_;
  std::vector<std::uint64_t> counts_;  ///< Of each sample's events.
  std::optional<graph_state> graph_;
};

}  // namespace densefold::detail::cuda
