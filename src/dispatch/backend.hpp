#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string_view>
#include <variant>

#include "densefold/context.hpp"
#include "dispatch/buffer.hpp"
#include "dispatch/operations/filter.hpp"
#include "dispatch/operations/fleet.hpp"
#include "dispatch/operations/fold.hpp"
#include "dispatch/operations/job.hpp"
#include "dispatch/operations/prompt.hpp"

namespace densefold::detail {

/// What to compute. It was validated before it reached a backend. Operations, and what they give
/// back, also travel to other processes: remote/protocol/fields.hpp must list each of their
/// members.
using operation =
    std::variant<fold_operation, highest_bit_operation, prompt_operation, survey_operation,
                 job_operation, filter_operation, pack_operation, fleet_operation>;

/// Whether the outputs have bytes that the operation reads, or must leave as they are. If it is to
/// write to a copy of the outputs, that copy must first be filled from them.
inline bool needs_old_outputs(const operation& op) {
  const auto* filter = std::get_if<filter_operation>(&op);
  return filter != nullptr && (filter->output.has_gaps() || filter->continues);
}

/// The results that are too small for a buffer. An operation sets only those that are its own.
struct outcome {
  std::uint64_t hit = 0;
  std::uint64_t num_kept = 0;
  std::uint64_t outside_sensor = 0;
};

/// Calls `visit(argument, offset_bytes, size_bytes)` for what a stream wrote in making its outputs
/// [first, end). It is for backends that work on a copy of the arguments.
template <class Visitor>
void for_each_written(const job_operation& job, buffers arguments, std::uint64_t first,
                      std::uint64_t end, const Visitor& visit) {
  while (first < end) {
    const std::uint64_t slot = first % job.length;
    const std::uint64_t count = std::min(end - first, job.length - slot);
    for (const std::size_t each : {job_operation::output, job_operation::placements}) {
      const std::uint64_t size_bytes = arguments[each].size_bytes;
      const std::uint64_t slot_bytes = size_bytes / job.length;
      visit(each, slot * slot_bytes, count == job.length ? size_bytes : count * slot_bytes);
    }
    first += count;
  }
}

/// The interface that every backend implements. All computing happens behind it, and a backend
/// knows nothing of the layers above.
class backend {
 public:
  backend() = default;
  backend(const backend&) = delete;
  backend& operator=(const backend&) = delete;
  virtual ~backend() = default;

  /// A string that lives as long as the program.
  virtual std::string_view name() const = 0;
  virtual backend_capabilities capabilities() const { return {}; }

  /// Returns when every output is complete. It abandons any stream.
  virtual void run(const operation& op, buffers arguments, const input& in, outcome& result) = 0;

  /// A stream, which dispatch/operations/job.hpp describes. `job`, `arguments` and the bytes that
  /// they name stay valid until the next `begin` or `run`.
  /// @{
  virtual void begin(const job_operation& job, buffers arguments) = 0;
  virtual void push(const input& in) = 0;
  virtual void pull(const pull_request& request, stream_progress& progress) = 0;
  /// @}
};

/// A job that a GPU has queued. It may outlive its backend.
class job_ticket {
 public:
  virtual ~job_ticket() = default;

  /// Whether it went into a CUDA graph, and so runs each time that graph is launched.
  virtual bool is_captured() const = 0;
  virtual bool is_done() const = 0;
  /// Blocks until it is done, and then writes the job's `reports` and `placements`.
  virtual void collect(buffers arguments, call_costs& costs) = 0;
};

/// A backend with memory of its own. Other backends are never given `memory_kind::device`.
class device_backend : public backend {
 public:
  /// Throws `backend_error` if the device can run no operation. It can still allocate and copy.
  virtual void require_kernels() = 0;

  /// Queues a job on the `cuda_stream` of the options, and has read all pageable memory when it
  /// returns. A job that the host must take part in is run to its end instead, and has no ticket.
  virtual std::shared_ptr<job_ticket> enqueue(const job_operation& job, buffers arguments,
                                              const input& in) = 0;

  /// Pinned, device or managed memory, which may outlive the backend. Not counted in the costs.
  /// With `in_stream_order`, only work that follows the options' `cuda_stream` may use it at once.
  virtual storage allocate(std::uint64_t size_bytes, memory_kind memory, bool in_stream_order) = 0;

  /// Managed memory that the host fills and kernels only read. The host keeps its copy of each
  /// page.
  virtual storage allocate_input(std::uint64_t size_bytes) = 0;

  /// Whether scratch that cannot fit the device may go to the host's memory, which is slow. If not,
  /// such an operation throws `limit_error`.
  virtual void allow_spills(bool may_spill) = 0;

  /// Ordered after earlier work on the backend's stream. Blocks. Not counted in the costs.
  virtual void copy(bytes_view from, mutable_bytes_view to) = 0;
};

}  // namespace densefold::detail
