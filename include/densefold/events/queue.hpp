#pragma once

// Calls that only queue their work on a CUDA stream, and leave the host free.

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "densefold/events/representation.hpp"

#pragma GCC visibility push(default)
namespace densefold::detail {
class queued_call;
}

namespace densefold::events {

/// A call that may not have finished. Copies are handles to the same call. Any thread may use
/// them, and they may outlive the context.
///
/// An error in the events is thrown by `wait`. If every handle was dropped before that, it is
/// thrown by the context's first call on events after the GPU has found it, or by
/// `wait_for_queued`. If the context is closed first, it is printed to standard error.
class pending {
 public:
  /// Whether `wait` would return at once.
  bool is_done() const;

  /// Blocks until the result is complete, and returns what the call did. For a call that was
  /// captured in a graph, it waits for the whole device, and tells of the latest launch; but it
  /// throws the first wrong time or coordinate of any launch since the last `wait`.
  const report& wait() const;

  /// For a batch: waits, and returns each sample's tally and windows.
  std::vector<report> sample_reports() const;

 private:
  friend class detail::queued_call;
  explicit pending(std::shared_ptr<detail::queued_call> call) : call_(std::move(call)) {}

  std::shared_ptr<detail::queued_call> call_;
};

struct queued_tensor {
  tensor values;
  pending done;
};

/// As `compute_into`, but on a GPU it returns once the work is queued on `cuda_stream`: by default
/// the context's, or else the default stream. Later work on that stream sees the result. Warm calls
/// wait for nothing and allocate nothing. Wrong options are thrown at once.
///
/// Ordinary host memory has been read when it returns. All other input, and `out`, must stay valid
/// until the call is done. After a wrong time or coordinate in a sample, its tensor is zeros.
///
/// It does wait if the shape depends on the events' times (windows of a duration, without both
/// `start_us` and `end_us`), if `out` is ordinary host memory, if the work does not fit the budget
/// at once, and on any backend but a GPU in this process.
///
/// A call that does not wait can be captured in a CUDA graph, whose launches read the events that
/// are then at the same addresses, which cannot be in ordinary host memory. The handle owns the
/// graph's scratch, so keep it as long.
pending enqueue_into(context& ctx, const view& events, const representation& what,
                     const mutable_tensor_view& out, std::optional<void*> cuda_stream = {});
pending enqueue_batch_into(context& ctx, std::span<const view> samples, const representation& what,
                           const mutable_tensor_view& out, std::optional<void*> cuda_stream = {},
                           const batch_options& options = {});

/// The same, with a result that is allocated in the order of the stream. Not for a graph.
queued_tensor enqueue(context& ctx, const view& events, const representation& what,
                      std::optional<void*> cuda_stream = {});
queued_tensor enqueue_batch(context& ctx, std::span<const view> samples, const representation& what,
                            std::optional<void*> cuda_stream = {},
                            const batch_options& options = {});

/// Waits for all of the context's queued calls, and throws the first error that no one has seen.
void wait_for_queued(context& ctx);

}  // namespace densefold::events
#pragma GCC visibility pop
