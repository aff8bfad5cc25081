#include "cpu/accumulate/queue.hpp"

#include <algorithm>
#include <utility>

namespace densefold::detail::cpu {

void chunk_pool::clear() {
  free_.clear();
  for (std::size_t i = pages_.size(); i-- > 0;) {
    pages_[i].num_used = pages_[i].num_chunks = 0;
    free_.push_back(i);
  }
  current_ = no_page;
}

void chunk_pool::reserve(std::size_t num_chunks, call_costs& costs) {
  while (free_.size() < num_chunks) {
    pages_.push_back({allocate_host(page_bytes())});
    ++costs.allocations;
    free_.reserve(pages_.capacity());
    free_.insert(free_.begin(), pages_.size() - 1);
  }
}

void chunk_pool::take(staged_chunk& chunk) {
  if (current_ == no_page || pages_[current_].num_used + chunk.size > page_events_) {
    current_ = free_.back();
    free_.pop_back();
  }
  page& room = pages_[current_];
  chunk.page = current_;
  chunk.cells = static_cast<std::int32_t*>(room.memory.data()) + room.num_used;
  chunk.times = chunk.cells + page_events_;
  // Two threads that stage neighbouring chunks share no cache line.
  room.num_used += (chunk.size + 15) / 16 * 16;
  ++room.num_chunks;
}

void chunk_pool::release(const staged_chunk& chunk) {
  page& room = pages_[chunk.page];
  if (--room.num_chunks > 0) return;
  room.num_used = 0;
  free_.push_back(chunk.page);
  if (chunk.page == current_) current_ = no_page;
}

void chunk_queue::clear() {
  chunks_.clear();
  num_released_ = num_emptied_ = ordered_from_ = first_rank_ = end_rank_ = 0;
  latest_us_ = last_taken_us_ = no_time;
}

void chunk_queue::push(const staged_chunk& next) {
  chunks_.push_back(next);
  end_rank_ += next.size;
  if (next.earliest_us < latest_us_) ordered_from_ = chunks_.size();
  chunks_.back().may_be_late = !next.is_sorted || next.earliest_us < latest_us_;
  latest_us_ = std::max(latest_us_, next.latest_us);
}

void chunk_queue::release_taken() {
  for (; num_released_ < num_emptied_; ++num_released_) pool_.release(chunks_[num_released_]);
  if (2 * num_released_ < chunks_.size()) return;
  chunks_.erase(chunks_.begin(), chunks_.begin() + static_cast<std::ptrdiff_t>(num_released_));
  ordered_from_ -= std::min(ordered_from_, num_released_);
  num_released_ = num_emptied_ = 0;
}

void chunk_queue::sort(staged_chunk& chunk) {
  if (std::exchange(chunk.is_sorted, true)) return;
  sorter_.sort(chunk.size, costs_, chunk.times, chunk.cells);
}

std::size_t chunk_queue::count_in(staged_chunk& chunk, std::int64_t time_us) {
  if (chunk.size == 0 || time_us <= chunk.earliest_us) return 0;
  if (time_us > chunk.latest_us) return chunk.size;
  sort(chunk);
  return std::lower_bound(chunk.times, chunk.times + chunk.size, time_us - chunk.base_us) -
         chunk.times;
}

std::uint64_t chunk_queue::count_before(std::int64_t time_us) {
  std::uint64_t rank = first_rank_;
  for (std::size_t i = num_emptied_; i < chunks_.size(); ++i) {
    const std::size_t count = count_in(chunks_[i], time_us);
    rank += count;
    if (count < chunks_[i].size && is_followed_in_order(i)) break;
  }
  return rank;
}

chunk_queue::cut chunk_queue::find_rank(std::uint64_t rank) {
  if (rank >= end_rank_) return {INT64_MAX};
  // Among chunks that overlap, the time at that rank is found by bisection.
  std::int64_t earliest_us = INT64_MAX;
  std::uint64_t before = first_rank_;
  std::int64_t time_us = latest_us_;
  for (std::size_t i = num_emptied_; i < chunks_.size(); ++i) {
    staged_chunk& chunk = chunks_[i];
    if (i >= ordered_from_ && rank >= before && rank - before < chunk.size) {
      sort(chunk);
      earliest_us = time_us = chunk.base_us + chunk.times[rank - before];
      break;
    }
    if (chunk.size > 0) earliest_us = std::min(earliest_us, chunk.earliest_us);
    before += chunk.size;
  }
  time_us = first_not(earliest_us, time_us,
                      [&](std::int64_t probe) { return count_before(probe + 1) <= rank; });
  return {time_us, rank - count_before(time_us)};
}

staged_chunk chunk_queue::take_front(staged_chunk& chunk, std::size_t count) {
  staged_chunk taken = chunk;
  taken.size = count;
  if (count < chunk.size) {
    taken.latest_us = chunk.base_us + chunk.times[count - 1];
    chunk.earliest_us = chunk.base_us + chunk.times[count];
  }
  static_cast<staged_events&>(chunk) = chunk.subrange(count, chunk.size);
  first_rank_ += count;
  last_taken_us_ = std::max(last_taken_us_, taken.latest_us);
  return taken;
}

}  // namespace densefold::detail::cpu
