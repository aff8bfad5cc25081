#pragma once

#include "base/host_memory.hpp"
#include "cpu/events/cell_store.hpp"

namespace densefold::detail::cpu {

/// One running sum a pixel.
class net_cells final : public cell_store {
 public:
  void begin(const accumulation& job, host_scratch& scratch, call_costs& costs);

  void open(band_state& mine, std::size_t slice_index) const override;
  void close(band_state& mine, std::size_t slice_index) const override;
  /// Moves in a band of another store's sums.
  void absorb(const band& mine, const net_cells& other) const;

 private:
  bool needs_times() const override { return false; }
  void add(band_state& mine, std::size_t slice_index, const staged_events& events) const override;

  accumulation job_;
  std::int32_t* sums_ = nullptr;
};

}  // namespace densefold::detail::cpu
