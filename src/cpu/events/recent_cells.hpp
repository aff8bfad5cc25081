#pragma once

#include "base/host_memory.hpp"
#include "cpu/events/cell_store.hpp"

namespace densefold::detail::cpu {

/// A cell's latest times side by side, the newest first, so that an event touches one cache line.
class recent_cells final : public cell_store {
 public:
  void begin(const accumulation& job, host_scratch& scratch, call_costs& costs);

  void open(band_state& mine, std::size_t slice_index) const override;
  void close(band_state& mine, std::size_t slice_index) const override;

 private:
  bool needs_times() const override { return true; }
  void add(band_state& mine, std::size_t slice_index, const staged_events& events) const override;

  accumulation job_;
  std::int64_t* times_ = nullptr;
};

}  // namespace densefold::detail::cpu
