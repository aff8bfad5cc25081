#pragma once

// Reads a trace of requests, and replays it through an LRU cache, for `densefold replay`.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "densefold/bitmap/model.hpp"
#include "densefold/context.hpp"

namespace densefold::cli {

/// The `capacity` most recently used of the keys 0 to `num_keys` - 1.
class lru_set {
 public:
  lru_set(std::uint64_t num_keys, std::uint64_t capacity)
      : links_(num_keys + 1), end_(num_keys), capacity_(capacity) {
    links_[end_] = {end_, end_};
  }

  std::uint64_t size() const { return size_; }
  bool contains(std::uint64_t key) const { return links_[key].older != absent; }

  /// Adds the key, or makes it the newest.
  void use(std::uint64_t key) {
    if (contains(key)) remove(key);
    links_[key] = {links_[end_].older, end_};
    links_[links_[key].older].newer = key;
    links_[end_].older = key;
    if (++size_ > capacity_) remove(links_[end_].newer);
  }

 private:
  static constexpr std::uint64_t absent = UINT64_MAX;

  struct link {
    std::uint64_t older = absent;
    std::uint64_t newer = absent;
  };

  void remove(std::uint64_t key) {
    const auto [older, newer] = links_[key];
    links_[older].newer = newer;
    links_[newer].older = older;
    links_[key] = {};
    --size_;
  }

  std::vector<link> links_;  ///< A ring, in which `end_` lies between the newest and the oldest.
  std::uint64_t end_;
  std::uint64_t capacity_;
  std::uint64_t size_ = 0;
};

/// Requests in the format of Mooncake's traces: `hash_ids` has an id for each block of the prompt,
/// which stands for the whole prefix up to that block's end.
struct trace {
  struct request {
    std::uint64_t first_block = 0;
    std::uint64_t num_blocks = 0;
    std::uint64_t input_length = 0;  ///< In tokens, where the last block may be partial.
  };

  std::vector<request> requests;
  std::vector<std::uint64_t> ids;  ///< All requests' ids in turn, renumbered from 0 without gaps.
  std::uint64_t num_distinct = 0;

  std::span<const std::uint64_t> ids_of(const request& each) const {
    return std::span(ids).subspan(each.first_block, each.num_blocks);
  }
};

/// Warns if `input_length`s do not suit `block_tokens`. A line may lack one unless `needs_lengths`.
trace read_trace(const std::string& path, std::uint64_t block_tokens, bool needs_lengths);

struct replay_setup {
  const trace& requests;
  std::uint64_t block_tokens;   ///< The trace's block size, which divides every group's.
  const bitmap::model& served;  ///< In `layout::group_major`.
  bool caps_hits;               ///< Whether a hit is at most `input_length` - 1.
};

struct replay_result {
  std::uint64_t hit_blocks = 0;  ///< In the trace's blocks.
  std::uint64_t held_entries = 0;
  std::vector<std::uint64_t> fold_ns{};  ///< For each request, in ascending order.
};

/// Runs the requests in turn through an LRU cache of `capacity` entries, each of which is one block
/// of one group. Look-ups refresh nothing. A request then refreshes the entries that its hit
/// retains and all after the hit, from last to first, so that a prefix outlives its tail.
replay_result replay_through_cache(context& ctx, const replay_setup& setup, std::uint64_t capacity);

}  // namespace densefold::cli
