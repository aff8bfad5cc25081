#pragma once

#include <cstdint>
#include <span>

#include "core/buffer.hpp"
#include "cuda/events/kernels.hpp"
#include "cuda/runtime/gpu.hpp"

namespace densefold::detail::cuda {

/// The planes of cells that events are added to. If there are too many outputs for each to have
/// one, only some consecutive outputs are *live*, and a finished output hands its plane on.
///
/// A *key* is what events are sliced by: a repaired time, or an index.
class plane_ring {
 public:
  explicit plane_ring(gpu& device) : device_(device) {}

  void begin(const accumulate_operation& op, std::span<const slice> slices, const buffer& output);

  /// The first output that is not live yet.
  std::uint64_t live_end() const;
  bool has_waiting_outputs() const { return live_end() < slices_.size(); }

  /// The pass that adds to the live outputs from `first_output` on.
  scatter_pass pass_from(std::uint64_t first_output) const;

  /// If events up to `key` can reach a waiting output, finishes those that `key` has passed, which
  /// makes at least one more live. Returns whether it did.
  bool make_room_for(std::int64_t key);

  void finish_all() { finish_until(slices_.size()); }

 private:
  /// The least key of an event that can add to `output`.
  std::int64_t opening_key(std::uint64_t output) const;
  std::uint64_t slots_wanted() const;
  void finish_until(std::uint64_t end);

  gpu& device_;
  device_scratch slice_scratch_;
  device_scratch plane_scratch_;
  device_scratch output_scratch_;

  accumulate_operation op_;
  std::span<const slice> slices_;
  buffer output_;
  const slice* resident_slices_ = nullptr;
  std::uint64_t* planes_ = nullptr;
  std::uint64_t* carried_ = nullptr;
  std::byte* staged_output_ = nullptr;  ///< For an output on the host.
  std::uint64_t slots_ = 0;             ///< Output k has plane k % slots_.
  std::uint64_t finished_ = 0;
};

}  // namespace densefold::detail::cuda
