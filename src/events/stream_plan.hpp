#pragma once

#include <cstdint>
#include <string_view>

#include "events/slicing.hpp"

namespace densefold::detail {

/// A stream's slices, as far as they are known. Until the plan is final they run on without end,
/// and a slice is certain once the whole-array call on the events so far would have it.
class stream_plan {
 public:
  stream_plan(std::string_view call, const slicing& rule, std::uint64_t max_windows);

  /// Makes it final, for a stream of which all is known.
  void settle(const stream_figures& whole);
  void follow(const stream_figures& so_far, std::uint64_t num_delivered);
  void end(const stream_figures& whole, std::uint64_t num_delivered);

  bool is_final() const { return is_final_; }
  bool needs_whole_stream() const { return !is_final_ && rule_.divides_whole(); }
  bool is_certain(std::uint64_t k) const { return k < (is_final_ ? grid_.size : num_certain_); }
  /// Valid once the plan is final, or has followed a stream's first time.
  const slice_grid& grid() const { return grid_; }

  /// The most outputs that are open, or closed and not yet certain, at once.
  std::uint64_t slots_needed(bool slices_overlap) const;

 private:
  slice_grid endless_grid(std::int64_t first_us) const;

  std::string_view call_;
  slicing rule_;
  std::uint64_t max_windows_;
  slice_grid grid_;
  std::uint64_t num_certain_ = 0;
  bool is_final_ = false;
};

}  // namespace densefold::detail
