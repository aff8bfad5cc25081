#pragma once

// Windows: runs of events, each of which becomes a tensor of its own.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>
#include "events/plan/slicing.hpp"

namespace densefold::detail {

/// An `events::windowing`, validated. If it is not set, one window has all the events.
struct window_rule {
  std::span<const interval> list{};
  std::span<const std::int64_t> ends_us{};
  std::int64_t duration_us = 0;
  std::int64_t count = 0;
  std::optional<slicing> regular{};  ///< For windows that follow one another.
  bool includes_end = false;

  /// `span` has the caller's start, end and convention.
  static window_rule from(std::string_view call, const events::windowing& wanted,
                          const slicing& span);

  bool is_set() const { return !list.empty() || duration_us != 0 || count != 0; }
};

/// Where a window is among the events.
struct window_place {
  std::uint64_t first = 0;
  std::uint64_t end = 0;
  interval keys{};                  ///< For the report: times, or for a window by count, indices.
  std::optional<interval> times{};  ///< Of a window of time, to its nominal end.
};

/// The windows that a rule gives for the events so far.
class window_plan {
 public:
  window_plan(const window_rule& rule, const stream_figures& events);

  std::uint64_t size() const;
  /// Whether no later event, nor a later time, can be in window k.
  bool is_complete(std::uint64_t k) const;
  /// Grows with the window's first event. For windows that are listed.
  std::int64_t order_of(std::uint64_t k) const;

  /// `count_before(time)` is the number of events before a time. A regular window may also be one
  /// that is still to come.
  template <class CountBefore>
  window_place place(std::uint64_t k, const CountBefore& count_before) const {
    if (!rule_->is_set()) return by_index(0, events_.count);
    if (rule_->regular && rule_->count != 0) return by_index(grid_[k].begin, grid_[k].end);
    const interval times = times_of(k);
    const std::int64_t past_end = times.end + (rule_->includes_end ? 1 : 0);
    const std::uint64_t end = count_before(past_end);
    if (rule_->count != 0) return by_index(end - std::min<std::uint64_t>(end, rule_->count), end);
    return {count_before(times.begin), end, {times.begin, past_end}, times};
  }

 private:
  static window_place by_index(std::uint64_t first, std::uint64_t end) {
    return {first, end, {static_cast<std::int64_t>(first), static_cast<std::int64_t>(end)}};
  }
  interval times_of(std::uint64_t k) const;

  const window_rule* rule_;
  stream_figures events_;
  slice_grid grid_;
};

/// Counts the events that are in no window, given the windows' indices in any order.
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
