#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "cpu/accumulate/chunk.hpp"
#include "dispatch/job/time_sorter.hpp"
#include "dispatch/operations/slicing.hpp"

namespace densefold::detail::cpu {

/// Room for staged chunks, in *pages* that several small ones share. The page that was released
/// last is used first, since it is still in the cache.
class chunk_pool {
 public:
  explicit chunk_pool(std::size_t chunk_events) : page_events_((chunk_events + 15) / 16 * 16) {}

  /// Releases every chunk.
  void clear();
  /// Makes sure that so many calls of `take` allocate nothing.
  void reserve(std::size_t num_chunks, call_costs& costs);
  /// Points `chunk` at room for its size.
  void take(staged_chunk& chunk);
  void release(const staged_chunk& chunk);

  std::uint64_t page_bytes() const { return 2 * page_events_ * sizeof(std::int32_t); }

 private:
  struct page {
    storage memory;
    std::size_t num_used = 0;
    std::size_t num_chunks = 0;
  };
  static constexpr std::size_t no_page = SIZE_MAX;

  std::size_t page_events_;
  std::vector<page> pages_;
  std::vector<std::size_t> free_;
  std::size_t current_ = no_page;
};

/// The staged events that are not yet in any slice. They leave it in order of time, as far as that
/// decides their slice: a chunk is sorted only if an edge passes through it.
class chunk_queue {
 public:
  chunk_queue(chunk_pool& pool, call_costs& costs) : pool_(pool), costs_(costs) {}

  void clear();
  void push(const staged_chunk& next);

  /// The rank of its first event.
  std::uint64_t first_rank() const { return first_rank_; }
  /// The latest time that has left it.
  std::int64_t last_taken_us() const { return last_taken_us_; }
  std::uint64_t count_before(std::int64_t time_us);

  /// Removes the events whose keys are below `key`, and calls `use` with each run of them. Their
  /// memory stays valid until `release_taken`.
  template <class Use>
  void take_before(slice_axis axis, std::int64_t key, const Use& use) {
    if (axis == slice_axis::time || key == INT64_MAX) return take_before_time(key, 0, use);
    if (key <= static_cast<std::int64_t>(first_rank_)) return;
    if (is_followed_in_order(num_emptied_)) return take_first(key - first_rank_, use);
    const auto [time_us, num_ties] = find_rank(key);
    take_before_time(time_us, num_ties, use);
  }
  void release_taken();

 private:
  struct cut {
    std::int64_t time_us = 0;
    std::uint64_t num_ties = 0;  ///< So many events at that time are before the cut too.
  };

  /// Whether no chunk after number i has an event before the latest of this one.
  bool is_followed_in_order(std::size_t i) const { return i + 1 >= ordered_from_; }
  void sort(staged_chunk& chunk);
  std::size_t count_in(staged_chunk& chunk, std::int64_t time_us);
  cut find_rank(std::uint64_t rank);
  staged_chunk take_front(staged_chunk& chunk, std::size_t count);

  /// For chunks that do not overlap.
  template <class Use>
  void take_first(std::uint64_t count, const Use& use) {
    while (count > 0 && num_emptied_ < chunks_.size()) {
      staged_chunk& chunk = chunks_[num_emptied_];
      if (count < chunk.size) sort(chunk);
      const std::size_t taken = std::min<std::uint64_t>(count, chunk.size);
      if (taken > 0) use(take_front(chunk, taken));
      count -= taken;
      if (chunk.size == 0) ++num_emptied_;
    }
  }

  template <class Use>
  void take_before_time(std::int64_t time_us, std::uint64_t num_ties, const Use& use) {
    for (std::size_t i = num_emptied_; i < chunks_.size(); ++i) {
      staged_chunk& chunk = chunks_[i];
      std::size_t count = count_in(chunk, time_us);
      if (num_ties > 0) {
        const std::size_t ties = count_in(chunk, time_us + 1) - count;
        count += std::min<std::uint64_t>(ties, num_ties);
        num_ties -= std::min<std::uint64_t>(ties, num_ties);
      }
      if (count > 0) use(take_front(chunk, count));
      if (chunk.size == 0 && i == num_emptied_) ++num_emptied_;
      if (chunk.size > 0 && is_followed_in_order(i)) break;
    }
  }

  chunk_pool& pool_;
  call_costs& costs_;
  time_sorter sorter_;
  std::vector<staged_chunk> chunks_;
  std::size_t num_released_ = 0;
  std::size_t num_emptied_ = 0;
  /// From this chunk on, none has an event before the latest of those before it.
  std::size_t ordered_from_ = 0;
  std::int64_t latest_us_ = no_time;
  std::uint64_t first_rank_ = 0;
  std::uint64_t end_rank_ = 0;
  std::int64_t last_taken_us_ = no_time;
};

}  // namespace densefold::detail::cpu
