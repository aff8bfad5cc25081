#pragma once

#include "base/host_memory.hpp"
#include "cpu/events/cell_store.hpp"

namespace densefold::detail::cpu {

/// A stamp a cell: its latest time, counted from just before the first slice, so that 0 is never.
/// Stamps have 32 bits, and are widened for the first slice that ends past 35 minutes.
class latest_cells final : public cell_store {
 public:
  void begin(const accumulation& job, host_scratch& scratch, call_costs& costs);

  void open(band_state& mine, std::size_t slice_index) const override;
  void close(band_state& mine, std::size_t slice_index) const override;

 private:
  bool needs_times() const override { return true; }
  void add(band_state& mine, std::size_t slice_index, const staged_events& events) const override;

  template <class Visitor>
  void with_stamps(const band_state& mine, const Visitor& visit) const {
    mine.is_wide ? visit(wide_) : visit(narrow_);
  }

  accumulation job_;
  std::int64_t origin_us_ = 0;
  std::int32_t* narrow_ = nullptr;
  std::int64_t* wide_ = nullptr;  ///< Untouched, and so not resident, until it is needed.
};

}  // namespace densefold::detail::cpu
