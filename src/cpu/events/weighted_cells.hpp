#pragma once

#include "base/host_memory.hpp"
#include "cpu/events/cell_store.hpp"
#include "dispatch/operations/event_math.hpp"

namespace densefold::detail::cpu {

/// Two sums a pixel, for the slice's output and the next. They are a `packed_pair`, half the size
/// and one addition an event. One that would overflow first *spills* into a wide pair, so a hot
/// pixel slows only its own line of cells. Over a long span, which would spill every few events,
/// all go straight to the wide pairs.
class weighted_cells final : public cell_store {
 public:
  void begin(const accumulation& job, host_scratch& scratch, call_costs& costs);

  void open(band_state& mine, std::size_t slice_index) const override;
  void close(band_state& mine, std::size_t slice_index) const override;
  /// Moves in a band of another store's sums.
  void absorb(const band& mine, const weighted_cells& other) const;

  static bool packs(const accumulate_operation& op) { return op.span < pair_bias / 8; }

 private:
  bool needs_times() const override { return true; }
  void add(band_state& mine, std::size_t slice_index, const staged_events& events) const override;
  void add_packed(const slice& s, const staged_events& events) const;
  void add_wide(const slice& s, const staged_events& events) const;

  void widen_line(std::size_t line) const;
  void spill(std::size_t cell, weight_pair sums) const;
  void finish_wide(std::size_t first, const output_strip& out) const;

  /// Calls `visit(first_cell, num_cells, is_wide)` for runs of lines, which cover these cells.
  template <class Visitor>
  void for_each_run(std::size_t first, std::size_t size, const Visitor& visit) const;

  accumulation job_;
  packed_pair* packed_ = nullptr;
  weight_pair* wide_ = nullptr;  ///< A line is untouched, and so not resident, until it is needed.
  bool* is_wide_ = nullptr;      ///< For each line.
};

}  // namespace densefold::detail::cpu
