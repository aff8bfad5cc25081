#pragma once

#include <atomic>

#include "cpu/events/cell_store.hpp"

namespace densefold::detail::cpu {

/// Counts in the output itself, which is why any number of slices can be open at once.
class count_cells final : public cell_store {
 public:
  void begin(const accumulation& job) {
    job_ = job;
    saturated_.store(0, std::memory_order_relaxed);
  }
  /// How many events have found their cell full.
  std::uint64_t saturated() const { return saturated_; }

  void open(band_state& mine, std::size_t slice_index) const override;
  void close(band_state& mine, std::size_t slice_index) const override;

 private:
  bool needs_times() const override { return false; }
  void add(band_state& mine, std::size_t slice_index, const staged_events& events) const override;

  accumulation job_;
  mutable std::atomic<std::uint64_t> saturated_ = 0;
};

}  // namespace densefold::detail::cpu
