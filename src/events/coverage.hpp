#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

namespace densefold::detail {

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
