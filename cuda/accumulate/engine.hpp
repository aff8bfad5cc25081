#pragma once

#include <cstdint>
#include <span>

#include "cuda/accumulate/feed.hpp"
#include "cuda/accumulate/plane_ring.hpp"
#include "cuda/runtime/gpu.hpp"
#include "cuda/stream.hpp"
#include "dispatch/backend.hpp"

namespace densefold::detail::cuda {

/// An accumulation whose slices are all known. If there are too many outputs for each to have a
/// plane, only some consecutive ones are *live*, and the host waits for each chunk to see which it
/// has passed.
///
/// A *key* is what events are sliced by: a repaired time, or an index.
class sweep {
 public:
  sweep(gpu& device, event_feed& feed, plane_ring& planes)
      : device_(device), feed_(feed), planes_(planes) {}

  void begin(const accumulate_operation& op, std::span<const slice> slices, const buffer& output);
  void push(const input& in);
  void finish(outcome& result);

 private:
  /// The least key of an event that can add to `output`.
  std::int64_t opening_key(std::uint64_t output) const;
  std::uint64_t least_planes() const;

  /// The first output that is not live yet.
  std::uint64_t live_end() const;
  bool has_waiting_outputs() const { return live_end() < slices_.size(); }

  /// The pass that adds to the live outputs from `first_output` on.
  scatter_pass pass_from(std::uint64_t first_output) const;

  /// If events up to `key` can reach a waiting output, finishes those that `key` has passed, which
  /// makes at least one more live. Returns whether it did.
  bool make_room_for(std::int64_t key);

  void add_chunk(const event_chunk& chunk);

  gpu& device_;
  event_feed& feed_;
  plane_ring& planes_;
  accumulate_operation op_;
  std::span<const slice> slices_;
  slice_list resident_slices_;
  bool knows_of_fault_ = false;
};

/// A feed of chunks and a ring of planes, driven by known slices or by a stream's steps.
class accumulate_engine {
 public:
  explicit accumulate_engine(gpu& device)
      : feed_(device),
        planes_(device),
        sweep_(device, feed_, planes_),
        stepper_(device, feed_, planes_) {}

  void begin(const accumulate_operation& op, buffers arguments) {
    const buffer& output = arguments[accumulate_operation::output];
    const buffer table = op.remap.has_table() ? arguments[accumulate_operation::table] : buffer{};
    planes_.set_table(table.as<const std::int32_t>());
    is_stream_ = op.slots != 0;
    if (is_stream_) return stepper_.begin(op, output);
    sweep_.begin(op, arguments[accumulate_operation::slices].as<const slice>(), output);
  }

  void push(const input& in) { is_stream_ ? stepper_.push(in) : sweep_.push(in); }

  template <class Step>
  void step(const Step& next, outcome& result) {
    stepper_.step(next, result);
  }

  void finish(outcome& result) { sweep_.finish(result); }

 private:
  event_feed feed_;
  plane_ring planes_;
  sweep sweep_;
  stepper stepper_;
  bool is_stream_ = false;
};

}  // namespace densefold::detail::cuda
