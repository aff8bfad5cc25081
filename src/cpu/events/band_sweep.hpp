#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/events/cell_store.hpp"

namespace densefold::detail::cpu {

/// Takes one band through the slices, as the pieces of the stream go by.
class alignas(64) band_sweep {
 public:
  band_sweep() = default;
  band_sweep(const accumulation& job, const cell_store& store, band cells)
      : job_(&job), store_(&store), band_{cells} {}

  void take(const piece& next);

  /// Closes the slices that are left.
  void finish();

  /// Of all bands: how many of the events taken were in no slice.
  std::uint64_t outside_windows() const { return outside_windows_; }

 private:
  void open_once(std::size_t slice_index);

  const accumulation* job_ = nullptr;
  const cell_store* store_ = nullptr;
  band_state band_;
  std::size_t num_opened_ = 0;
  std::size_t num_closed_ = 0;
  std::uint64_t outside_windows_ = 0;
};

}  // namespace densefold::detail::cpu
