#pragma once

#include <cstdint>
#include <span>

#include "cuda/events/feed.hpp"
#include "cuda/events/plane_ring.hpp"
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

}  // namespace densefold::detail::cuda
