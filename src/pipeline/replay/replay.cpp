#include "pipeline/replay/replay.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/cancellation.hpp"
#include "base/errors.hpp"
#include "densefold/bitmap/prompt.hpp"
#include "pipeline/replay/lru_caches.hpp"
#include "pipeline/replay/router.hpp"

namespace densefold::detail::replay {
namespace {

using bitmap::attention;

constexpr std::uint64_t most_replayed_workers = 1 << 16;
constexpr std::uint64_t most_entry_bytes = std::uint64_t{1} << 40;

bool is_retained_sparsely(const bitmap::group& layers) {
  return layers.attention == attention::sliding_window || layers.attention == attention::mamba;
}

/// 0 if it is not known.
std::uint64_t entry_bytes_of(const setup& wanted, std::size_t group) {
  if (wanted.entry_bytes.empty()) return 0;
  return wanted.entry_bytes[wanted.entry_bytes.size() == 1 ? 0 : group];
}

/// One pass through a trace. A block is known by the trace's id for its end.
class fleet_replay {
 public:
  fleet_replay(const trace& requests, const setup& wanted, const point& which)
      : trace_(requests),
        setup_(wanted),
        groups_(wanted.served.groups()),
        result_(which),
        caches_(requests.num_distinct * groups_.size(), wanted.num_workers),
        held_(wanted.num_workers),
        kept_(groups_.size()),
        stored_(groups_.size()),
        removed_(groups_.size()),
        router_(wanted, which.routing.value_or(routing::round_robin)) {
    for (const bitmap::group& each : groups_) {
      if (each.look_ahead) look_ahead_tokens_ = std::max(look_ahead_tokens_, each.block_tokens);
    }
  }

  point run(context& ctx) && {
    std::uint64_t expected_tokens = 0;
    for (const trace::request& request : trace_.requests) {
      throw_if_cancelled();
      const auto ids = trace_.ids_of(request);
      bitmap::hashed_prompt asked{ids, ids.size() * setup_.block_tokens};
      if (setup_.caps_hits) asked.cap_tokens = std::max<std::uint64_t>(request.input_length, 1) - 1;
      const router::choice chosen = router_.route(ctx, asked);
      expected_tokens += chosen.expected_tokens;
      const std::uint64_t hit_tokens = timed_hit(ctx, chosen.worker, asked);
      result_.hit_blocks += hit_tokens / setup_.block_tokens;
      choose_what_to_keep(chosen.worker, asked, request.input_length, hit_tokens);
      serve(chosen.worker, ids);
    }

    result_.num_blocks = trace_.ids.size();
    if (result_.routing.value_or(routing::round_robin) != routing::round_robin) {
      result_.expected_blocks = expected_tokens / setup_.block_tokens;
    }
    std::uint64_t held_bytes = 0;
    for (const holding& each : held_) {
      result_.held_entries += each.entries;
      held_bytes += each.bytes;
    }
    if (!setup_.entry_bytes.empty()) result_.held_bytes = held_bytes;
    result_.busiest_load = router_.busiest_load();
    if (!fold_ns_.empty()) {
      std::ranges::sort(fold_ns_);
      result_.fold_median_ns = fold_ns_[fold_ns_.size() / 2];
      result_.fold_p99_ns = fold_ns_[fold_ns_.size() * 99 / 100];
    }
    return result_;
  }

 private:
  struct holding {
    std::uint64_t entries = 0;
    std::uint64_t bytes = 0;
  };

  std::uint64_t key_of(std::uint64_t id, std::size_t group) const {
    return id * groups_.size() + group;
  }
  std::uint64_t ids_per_block(std::size_t group) const {
    return groups_[group].block_tokens / setup_.block_tokens;
  }

  std::uint64_t timed_hit(context& ctx, std::uint32_t worker, const bitmap::hashed_prompt& asked) {
    const bitmap::model& served = setup_.served;
    bitmap::bits found(served.num_bits(asked.num_tokens));
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      const std::uint64_t step = ids_per_block(group);
      for (std::uint64_t block = 0; block < asked.hashes.size() / step; ++block) {
        if (!caches_.contains(worker, key_of(asked.hashes[(block + 1) * step - 1], group))) {
          continue;
        }
        for (std::uint64_t rank = 0; rank < served.options().num_ranks; ++rank) {
          found.set(served.position(asked.num_tokens, group, block, rank));
        }
      }
    }
    using clock = std::chrono::steady_clock;
    const clock::time_point start = clock::now();
    const std::uint64_t hit = find_hit(ctx, found, served, {asked.num_tokens, asked.cap_tokens});
    fold_ns_.push_back(std::chrono::nanoseconds(clock::now() - start).count());
    return hit;
  }

  /// How much of the prompt the full groups have, which is where it leaves all the cached prompts.
  std::uint64_t junction_tokens(std::uint32_t worker, const bitmap::hashed_prompt& asked) const {
    std::optional<std::uint64_t> shared;
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      if (groups_[group].attention != attention::full) continue;
      const std::uint64_t step = ids_per_block(group);
      std::uint64_t end = 0;
      while (end + step <= asked.hashes.size() &&
             caches_.contains(worker, key_of(asked.hashes[end + step - 1], group))) {
        end += step;
      }
      shared = std::min(shared.value_or(asked.cap_tokens), end * setup_.block_tokens);
    }
    return shared.value_or(0);
  }

  /// Sets `kept_`. Under vLLM's retention, a windowed or Mamba group keeps only what these would
  /// need: this hit, the same prompt again, a longer one, and another that parts where this one
  /// did.
  void choose_what_to_keep(std::uint32_t worker, const bitmap::hashed_prompt& asked,
                           std::uint64_t input_length, std::uint64_t hit_tokens) {
    const std::uint64_t alignment = setup_.served.options().alignment_tokens;
    const auto longest_hit_within = [&](std::uint64_t tokens) {
      tokens = std::min(tokens, asked.num_tokens);
      return (tokens - std::min(tokens, look_ahead_tokens_)) / alignment * alignment;
    };
    const bool is_sparse = result_.retention == retention::vllm;
    const std::array hits{hit_tokens,
                          longest_hit_within(std::max<std::uint64_t>(input_length, 1) - 1),
                          longest_hit_within(input_length),
                          longest_hit_within(is_sparse ? junction_tokens(worker, asked) : 0)};
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      kept_[group].clear();
      if (!is_sparse || !is_retained_sparsely(groups_[group])) {
        kept_[group].push_back({setup_.served.retained(hit_tokens, group).begin, UINT64_MAX});
        continue;
      }
      for (const std::uint64_t hit : hits) {
        if (hit < hit_tokens || hit == 0) continue;
        const auto [begin, end] = setup_.served.retained(hit, group);
        kept_[group].push_back({begin, end + (groups_[group].look_ahead ? 1 : 0)});
      }
    }
  }

  /// Uses the kept blocks from last to first, so that a prefix outlives its tail. Then evicts.
  void serve(std::uint32_t worker, std::span<const std::uint64_t> ids) {
    holding& held = held_[worker];
    for (std::uint64_t end = ids.size(); end > 0; --end) {
      for (std::size_t group = 0; group < groups_.size(); ++group) {
        const std::uint64_t step = ids_per_block(group);
        const auto has_block = [block = end / step - 1](const bitmap::block_range& range) {
          return range.begin <= block && block < range.end;
        };
        if (end % step != 0 || std::ranges::none_of(kept_[group], has_block)) continue;
        if (!caches_.use(worker, key_of(ids[end - 1], group))) continue;
        stored_[group].push_back(ids[end - 1]);
        held = {held.entries + 1, held.bytes + entry_bytes_of(setup_, group)};
      }
    }
    while ((result_.size.is_in_bytes ? held.bytes : held.entries) > result_.size.amount) {
      const std::uint64_t key = caches_.evict(worker);
      const std::size_t group = key % groups_.size();
      removed_[group].push_back(key / groups_.size());
      held = {held.entries - 1, held.bytes - entry_bytes_of(setup_, group)};
    }
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      router_.report(worker, group, stored_[group], removed_[group]);
      stored_[group].clear();
      removed_[group].clear();
    }
  }

  const trace& trace_;
  const setup& setup_;
  std::span<const bitmap::group> groups_;
  std::uint64_t look_ahead_tokens_ = 0;
  point result_;
  lru_caches caches_;
  std::vector<holding> held_;  ///< For each worker.
  /// For each group, the blocks of the current request that it keeps, and the ids that changed.
  std::vector<std::vector<bitmap::block_range>> kept_;
  std::vector<std::vector<std::uint64_t>> stored_;
  std::vector<std::vector<std::uint64_t>> removed_;
  router router_;
  std::vector<std::uint64_t> fold_ns_;
};

/// About three powers of ten, up to a worker's share of all the trace's blocks.
std::vector<cache_size> sizes_that_span(const trace& requests, const setup& wanted) {
  const bool is_in_bytes = !wanted.entry_bytes.empty();
  const auto groups = wanted.served.groups();
  double per_id = 0;
  for (std::size_t group = 0; group < groups.size(); ++group) {
    const std::uint64_t weight = is_in_bytes ? entry_bytes_of(wanted, group) : 1;
    const std::uint64_t step = groups[group].block_tokens / wanted.block_tokens;
    per_id += static_cast<double>(weight) / static_cast<double>(step);
  }
  const double share =
      per_id * static_cast<double>(requests.num_distinct) / static_cast<double>(wanted.num_workers);
  std::vector<std::uint64_t> steps = round_steps(1, 1'000'000'000'000'000'000);
  const auto enough = std::ranges::find_if(steps.begin(), steps.end() - 1, [&](std::uint64_t each) {
    return static_cast<double>(each) >= share;
  });
  std::vector<cache_size> sizes;
  for (auto each = enough - std::min<std::ptrdiff_t>(enough - steps.begin(), 9); each <= enough;
       ++each) {
    sizes.push_back({*each, is_in_bytes});
  }
  return sizes;
}

void check_sizes(const setup& wanted, bool is_drawn) {
  const std::size_t num_groups = wanted.served.groups().size();
  if (wanted.entry_bytes.size() > 1 && wanted.entry_bytes.size() != num_groups) {
    fail<argument_error>(option("entry_bytes"), " has ", wanted.entry_bytes.size(),
                         " sizes; expected one, or one for each of the ", num_groups, " groups");
  }
  for (const std::uint64_t each : wanted.entry_bytes) {
    if (each < 1 || each > most_entry_bytes) {
      fail<argument_error>(setting("entry_bytes", each), "; expected 1 byte to 1 TiB");
    }
  }
  bool has_bytes = false;
  bool has_entries = false;
  for (const cache_size& each : wanted.sizes) {
    if (each.amount != cache_size::unlimited) (each.is_in_bytes ? has_bytes : has_entries) = true;
  }
  if (has_bytes && wanted.entry_bytes.empty()) {
    fail<argument_error>("a cache's size is in bytes, so give ", option("entry_bytes"),
                         " too, or a config as ", option("model"));
  }
  if (is_drawn && has_bytes && has_entries) {
    fail<argument_error>(option("png"), " needs all sizes in bytes, or all in entries");
  }
}

}  // namespace

bool retention_matters(const bitmap::model& served) {
  return std::ranges::any_of(served.groups(), is_retained_sparsely);
}

std::vector<message> check(const setup& wanted, bool is_drawn) {
  const auto groups = wanted.served.groups();
  for (const bitmap::group& each : groups) {
    if (each.block_tokens % wanted.block_tokens != 0) {
      fail<argument_error>("a block of ", each.block_tokens,
                           " tokens is no multiple of the trace's, ", wanted.block_tokens, " (",
                           option("block_tokens"), ")");
    }
  }
  if (wanted.num_workers < 1 || wanted.num_workers > most_replayed_workers) {
    fail<argument_error>(setting("workers", wanted.num_workers), "; expected 1 to ",
                         most_replayed_workers);
  }
  if (std::isnan(wanted.max_load) || wanted.max_load < 1) {
    fail<argument_error>(setting("max_load", wanted.max_load), "; expected 1 or more");
  }
  check_sizes(wanted, is_drawn);

  const auto is_like_first = [&](const bitmap::group& each) {
    return each.attention == groups[0].attention && each.block_tokens == groups[0].block_tokens;
  };
  if (wanted.entry_bytes.size() != 1 || std::ranges::all_of(groups, is_like_first)) return {};
  return {compose(option("entry_bytes"),
                  " gives every group the same size, though they differ in kind. If they differ in "
                  "size too, give one for each, or a config as ",
                  option("model"))};
}

void run(context& ctx, const trace& requests, const setup& wanted,
         const std::function<bool(const point&)>& take) {
  std::vector<retention> retentions = wanted.retentions;
  if (retentions.empty()) {
    if (retention_matters(wanted.served)) retentions.push_back(retention::vllm);
    retentions.push_back(retention::all);
  }
  std::vector<std::optional<routing>> routings(wanted.routings.begin(), wanted.routings.end());
  if (routings.empty()) {
    routings = {std::nullopt};
    if (wanted.num_workers > 1) routings = {routing::round_robin, routing::full, routing::exact};
  }
  const auto sizes = wanted.sizes.empty() ? sizes_that_span(requests, wanted) : wanted.sizes;
  for (const retention kept : retentions) {
    for (const std::optional<routing> policy : routings) {
      for (const cache_size& size : sizes) {
        if (!take(fleet_replay(requests, wanted, {size, kept, policy}).run(ctx))) return;
      }
    }
  }
}

std::vector<std::uint64_t> round_steps(std::uint64_t first, std::uint64_t last) {
  std::vector<std::uint64_t> steps{first};
  for (std::uint64_t power = 1; power < last && power <= UINT64_MAX / 10; power *= 10) {
    for (const std::uint64_t step : {power, 2 * power, 5 * power}) {
      if (first < step && step < last) steps.push_back(step);
    }
  }
  if (last != first) steps.push_back(last);
  return steps;
}

std::string to_string(const cache_size& size) {
  if (size.amount == cache_size::unlimited) return "unlimited";
  constexpr std::array prefixes{"", "k", "M", "G", "T", "P", "E"};
  auto amount = static_cast<double>(size.amount);
  std::size_t power = 0;
  for (; amount >= 999.5; ++power) amount /= 1000;
  const double unit = amount >= 100 ? 1 : amount >= 10 ? 10 : 100;
  return concat(std::round(amount * unit) / unit, prefixes[power], size.is_in_bytes ? "B" : "");
}

}  // namespace densefold::detail::replay
