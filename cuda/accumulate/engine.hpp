#pragma once

#include <cstdint>
#include <span>

#include "cuda/accumulate/feed.hpp"
#include "cuda/accumulate/plane_ring.hpp"
#include "cuda/runtime/gpu.hpp"
#include "cuda/stream.hpp"
#include "dispatch/backend.hpp"

namespace densefold::detail::cuda {

/// Accumulates into slices that are all known in advance. If there are too many outputs for each to
/// have a plane, only a range of them is *live* at a time. The host then waits after each chunk, to
/// see which outputs are complete and can give up their planes.
///
/// A *key* is what events are sliced by: a repaired time, or an index.
class slice_accumulator {
 public:
  slice_accumulator(gpu& device, event_feed& feed, plane_ring& planes)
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

  /// If events up to `key` can add to an output that is not live yet, finishes the outputs that end
  /// by `key`, which makes at least one more live. Returns whether it did.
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

/// Runs an `accumulate_operation`. It owns the feed and the planes, and lends them to the
/// `slice_accumulator` or, for a stream, to the `stream_engine`.
class accumulate_engine {
 public:
  explicit accumulate_engine(gpu& device)
      : feed_(device),
        planes_(device),
        known_slices_(device, feed_, planes_),
        stream_(device, feed_, planes_) {}

  void begin(const accumulate_operation& op, buffers arguments) {
    const buffer& output = arguments[accumulate_operation::output];
    const buffer table = op.remap.has_table() ? arguments[accumulate_operation::table] : buffer{};
    planes_.set_table(table.as<const std::int32_t>());
    is_stream_ = op.slots != 0;
    if (is_stream_) return stream_.begin(op, output);
    known_slices_.begin(op, arguments[accumulate_operation::slices].as<const slice>(), output);
  }

  void push(const input& in) { is_stream_ ? stream_.push(in) : known_slices_.push(in); }

  template <class Step>
  void step(const Step& next, outcome& result) {
    stream_.step(next, result);
  }

  void finish(outcome& result) { known_slices_.finish(result); }

 private:
  event_feed feed_;
  plane_ring planes_;
  slice_accumulator known_slices_;
  stream_engine stream_;
  bool is_stream_ = false;
};

}  // namespace densefold::detail::cuda
