#include "cli/commands/cache_replay.hpp"
#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "base/errors.hpp"
#include "base/wording.hpp"
#include "cli/command.hpp"
#include "cli/json_lines.hpp"
#include "densefold/bitmap/prompt.hpp"

namespace densefold::cli {
namespace {

/// Real hashes take all 64 bits, with or without a sign, or more as strings.
std::string text_of_id(const nlohmann::json& id) {
  if (id.is_string()) return id.get<std::string>();
  if (id.is_number_unsigned()) return std::to_string(id.get<std::uint64_t>());
  return std::to_string(to_integer("a hash id", id));
}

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

trace read_trace(const std::string& path, std::uint64_t block_tokens, bool needs_lengths) {
  trace read;
  std::unordered_map<std::string, std::uint64_t> numbers;
  std::uint64_t num_misfits = 0;
  for_each_json_line(path, [&](const nlohmann::json& object) {
    const nlohmann::json& ids = member(object, "hash_ids");
    if (!ids.is_array()) reject_field("hash_ids", ids, "an array, as in [0, 1, 2]");
    trace::request request{read.ids.size(), ids.size()};
    for (const nlohmann::json& id : ids) {
      read.ids.push_back(numbers.try_emplace(text_of_id(id), numbers.size()).first->second);
    }
    if (needs_lengths || object.contains("input_length")) {
      request.input_length = size_member(object, "input_length", 0);
      // The last, partial block may or may not have an id.
      const std::uint64_t whole = request.input_length / block_tokens;
      const std::uint64_t begun = whole + (request.input_length % block_tokens != 0 ? 1 : 0);
      num_misfits += int{ids.size() != whole && ids.size() != begun};
    }
    read.requests.push_back(request);
  });
  read.num_distinct = numbers.size();

  if (read.requests.empty()) warn(name_of_lines(path) + " holds no requests");
  if (num_misfits > 0) {
    warn(detail::concat("in ", detail::counted(num_misfits, "request"),
                        ", input_length does not fit hash_ids at ", block_tokens,
                        " tokens each; check --block-tokens"));
  }
  return read;
}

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
