#pragma once

// Windows: runs of events, each of which becomes a tensor of its own.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "events/plan/slicing.hpp"

namespace densefold::detail {

/// Where a window is among the events.
struct window_place {
  std::uint64_t first = 0;
  std::uint64_t end = 0;
  interval keys{};                  ///< For the report: times, or for a window by count, indices.
  std::optional<interval> times{};  ///< Start and nominal end. Unset for a window by count.
};

/// Finds the events of each window, among the events so far.
class window_plan {
 public:
  /// Without a rule, one window has all the events.
  window_plan(const std::optional<slicing>& rule, const stream_summary& events)
      : rule_(rule ? &*rule : nullptr), events_(events) {
    if (rule) grid_ = plan_slices(*rule, events);
  }

  std::uint64_t size() const { return grid_.size; }

  /// Whether no later event can be in window k.
  bool is_complete(std::uint64_t k) const {
    if (rule_ == nullptr || !events_.times || k >= size()) return false;
    const slice edges = grid_[k];
    if (rule_->axis() == slice_axis::index) return edges.end - edges.begin == rule_->number;
    return edges.end + int{rule_->includes_end} < events_.times->end;
  }

  /// A sort key that orders windows by their first events.
  std::int64_t order_of(std::uint64_t k) const { return grid_[k].begin; }

  /// `count_before(time)` is the number of events before a time. Unless the windows are listed, k
  /// may be one that is still to come.
  template <class CountBefore>
  window_place place(std::uint64_t k, const CountBefore& count_before) const {
    if (rule_ == nullptr) return by_index(0, events_.count);
    const slice edges = grid_[k];
    if (rule_->axis() == slice_axis::index) return by_index(edges.begin, edges.end);
    const std::int64_t past_end = edges.end + int{rule_->includes_end};
    const std::uint64_t end = count_before(past_end);
    if (rule_->mode == slicing_mode::count_before) {
      return by_index(end - std::min<std::uint64_t>(end, rule_->number), end);
    }
    return {
        count_before(edges.begin), end, {edges.begin, past_end}, interval{edges.begin, edges.end}};
  }

 private:
  static window_place by_index(std::uint64_t first, std::uint64_t end) {
    return {first, end, {static_cast<std::int64_t>(first), static_cast<std::int64_t>(end)}};
  }

  const slicing* rule_;
  stream_summary events_;
  slice_grid grid_;
};

/// Counts the events that are in no window, given each window's range of events, in any order.
class coverage {
 public:
  void reset() {
    pending_.clear();
    reached_ = num_uncovered_ = 0;
  }

  void add(std::uint64_t first, std::uint64_t end) {
    pending_.emplace_back(first, end);
    std::ranges::push_heap(pending_, std::greater{});
  }

  /// Says that no window still to be added has an event before `index`.
  void settle(std::uint64_t index) {
    for (; !pending_.empty() && pending_.front().first <= index; pending_.pop_back()) {
      std::ranges::pop_heap(pending_, std::greater{});
      skip_to(pending_.back().first);
      reached_ = std::max(reached_, pending_.back().second);
    }
    skip_to(index);
  }

  std::uint64_t num_uncovered() const { return num_uncovered_; }

 private:
  void skip_to(std::uint64_t index) {
    if (index > reached_) num_uncovered_ += index - std::exchange(reached_, index);
  }

  std::vector<std::pair<std::uint64_t, std::uint64_t>> pending_;
  std::uint64_t reached_ = 0;
  std::uint64_t num_uncovered_ = 0;
};

}  // namespace densefold::detail
