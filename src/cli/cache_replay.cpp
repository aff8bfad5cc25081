#include "cli/cache_replay.hpp"

#include <algorithm>
#include <chrono>

#include "cli/lru_set.hpp"
#include "densefold/bitmap/prompt.hpp"

namespace densefold::cli {
namespace {

/// A cache of every group's blocks. A block is known by the trace's id for its end.
class block_cache {
 public:
  block_cache(const replay_setup& setup, std::uint64_t capacity)
      : setup_(setup),
        groups_(setup.served.groups()),
        entries_(setup.requests.num_distinct * groups_.size(), capacity) {}

  std::uint64_t size() const { return entries_.size(); }

  bitmap::bits look_up(std::span<const std::uint64_t> ids) const {
    const std::uint64_t num_ranks = setup_.served.options().num_ranks;
    bitmap::bits found(setup_.served.num_bits(ids.size() * setup_.block_tokens));
    std::uint64_t bit = 0;
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      const std::uint64_t step = ids_per_block(group);
      for (std::uint64_t end = step; end <= ids.size(); end += step, bit += num_ranks) {
        if (entries_.contains(key(ids[end - 1], group))) found.set_range(bit, bit + num_ranks);
      }
    }
    return found;
  }

  void serve(std::span<const std::uint64_t> ids, std::uint64_t hit_tokens) {
    for (std::uint64_t end = ids.size(); end > 0; --end) {
      for (std::size_t group = 0; group < groups_.size(); ++group) {
        const std::uint64_t step = ids_per_block(group);
        if (end % step == 0 && end / step > setup_.served.retained(hit_tokens, group).begin) {
          entries_.use(key(ids[end - 1], group));
        }
      }
    }
  }

 private:
  std::uint64_t key(std::uint64_t id, std::size_t group) const {
    return id * groups_.size() + group;
  }
  std::uint64_t ids_per_block(std::size_t group) const {
    return groups_[group].block_tokens / setup_.block_tokens;
  }

  const replay_setup& setup_;
  std::span<const bitmap::group> groups_;
  lru_set entries_;
};

}  // namespace

replay_result replay_through_cache(context& ctx, const replay_setup& setup,
                                   std::uint64_t capacity) {
  using clock = std::chrono::steady_clock;
  block_cache cache(setup, capacity);
  replay_result result;
  for (const trace::request& request : setup.requests.requests) {
    const auto ids = setup.requests.ids_of(request);
    bitmap::prompt asked{ids.size() * setup.block_tokens};
    if (setup.caps_hits) asked.cap_tokens = std::max<std::uint64_t>(request.input_length, 1) - 1;
    const bitmap::bits found = cache.look_up(ids);

    const clock::time_point start = clock::now();
    const std::uint64_t hit_tokens = find_hit(ctx, found, setup.served, asked);
    result.fold_ns.push_back(std::chrono::nanoseconds(clock::now() - start).count());

    cache.serve(ids, hit_tokens);
    result.hit_blocks += hit_tokens / setup.block_tokens;
  }
  result.held_entries = cache.size();
  std::ranges::sort(result.fold_ns);
  return result;
}

}  // namespace densefold::cli
