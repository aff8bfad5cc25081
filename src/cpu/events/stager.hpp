#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "cpu/events/stage_kernels.hpp"
#include "cpu/events/staged.hpp"
#include "dispatch/operations/event_math.hpp"

namespace densefold::detail::cpu {

/// A piece as one thread staged it, without knowing for certain what came before.
struct alignas(64) draft : piece {
  std::uint64_t first = 0;  ///< Within the block.
  std::int64_t assumed_latest_us = 0;
  event_tally tally{};
  bool is_regular = false;  ///< Nothing in it needs more than holding a time or dropping a pixel.
};

/// Applies the rules for awkward input. Any thread may draft a piece, with vectors; one thread then
/// confirms the drafts in order, and redoes the rare one that is irregular or assumed wrongly.
class stager {
 public:
  void begin(const accumulate_operation& op, const pixel_mover& mover);
  void start_block(const event_reader& events);
  void tick(std::int64_t now_us);

  /// Stages `out.size` events from `out.first`, into the arrays that `out` points to.
  void write(draft& out) const;

  /// Makes the next draft final. That shortens it if its times span too much, or hold a fault.
  void confirm(draft& next);

  const event_clock& clock() const { return clock_; }
  const event_tally& tally() const { return tally_; }
  const event_fault& fault() const { return fault_; }

 private:
  std::int64_t guess_latest_before(std::uint64_t first) const;
  void write_after(std::int64_t latest_us, draft& out) const;
  block_findings stage_block(std::uint64_t first, staged_events& block) const;
  bool hold_times(std::int32_t latest, const staged_events& block, event_tally& tally) const;
  void stage_one_by_one(draft& out);

  accumulate_operation op_;
  pixel_mover mover_;
  cell_rule rule_;        ///< By polarity as it is stored.
  cell_rule first_rule_;  ///< The same, unless cells are then to be moved.
  event_reader events_;
  std::optional<record_layout> records_;
  bool has_started_ = false;
  event_clock clock_;
  event_tally tally_;
  event_fault fault_;
  std::uint64_t num_confirmed_ = 0;
};

}  // namespace densefold::detail::cpu
