#pragma once

#include "core/event_math.hpp"
#include "core/host_memory.hpp"
#include "cpu/events/cell_store.hpp"

namespace densefold::detail::cpu {

/// Two sums a pixel, for the slice's output and the next. They start as a `packed_pair`, half the
/// size and one addition an event, and a band widens them just before one would overflow.
class weighted_cells final : public cell_store {
 public:
  void begin(const accumulation& job, host_scratch& scratch, call_costs& costs);

  void open(band_state& mine, std::size_t slice_index) const override;
  void close(band_state& mine, std::size_t slice_index) const override;
  /// Moves in a band of another store's narrow sums. Returns whether the totals fit.
  bool absorb(const band& mine, const weighted_cells& other) const;

 private:
  bool needs_times() const override { return true; }
  void add(band_state& mine, std::size_t slice_index, const staged_events& events) const override;
  std::size_t add_packed(const slice& s, const staged_events& events) const;
  void add_wide(const slice& s, const staged_events& events) const;
  void widen(band_state& mine) const;

  accumulation job_;
  packed_pair* packed_ = nullptr;
  weight_pair* wide_ = nullptr;  ///< Untouched, and so not resident, until a band needs it.
};

}  // namespace densefold::detail::cpu
