#include "pipeline/replay/router.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace densefold::detail::replay {
namespace {

/// Load is counted over this many requests for each worker.
constexpr std::uint64_t recent_requests_each = 32;
/// A hit counts as none if the prompt is over this many times as long. Otherwise a short system
/// prompt would draw every new conversation to the same workers, and leave the others idle.
constexpr std::uint64_t max_prompt_to_hit_ratio = 10;

}  // namespace

router::router(const setup& fleet, routing policy)
    : policy_(policy),
      max_load_(fleet.max_load),
      hits_(fleet.num_workers),
      num_recent_(fleet.num_workers),
      num_routed_(fleet.num_workers) {
  std::vector<bitmap::group> seen;
  for (const bitmap::group& each : fleet.served.groups()) {
    const bool is_seen = policy == routing::exact ||
                         (policy == routing::full && each.attention == bitmap::attention::full);
    indexed_groups_.push_back(is_seen ? std::optional(seen.size()) : std::nullopt);
    if (is_seen) seen.push_back(each);
  }
  if (seen.empty()) return;
  index_.emplace(bitmap::model(seen, fleet.served.options()), fleet.num_workers,
                 bitmap::index_options{fleet.block_tokens, UINT64_MAX});
}

router::choice router::route(context& ctx, const bitmap::hashed_prompt& asked) {
  if (index_) index_->find_hits_into(ctx, {&asked, 1}, hits_);
  if (recent_.size() == recent_requests_each * hits_.size()) {
    --num_recent_[recent_.front()];
    recent_.pop_front();
  }
  const std::uint32_t worker = policy_ == routing::round_robin
                                   ? num_requests_ % hits_.size()
                                   : best_within_limit(asked.num_tokens);
  recent_.push_back(worker);
  ++num_recent_[worker];
  ++num_routed_[worker];
  ++num_requests_;
  return {worker, hits_[worker]};
}

/// The longest hit; among equals the least load, and then the fewest requests so far. Some worker
/// is always below the limit, since that is at least the even share.
std::uint32_t router::best_within_limit(std::uint64_t num_tokens) const {
  const double limit = std::ceil(max_load_ * static_cast<double>(recent_.size() + 1) /
                                 static_cast<double>(hits_.size()));
  const auto rank_of = [&](std::uint32_t worker) {
    const bool counts = hits_[worker] * max_prompt_to_hit_ratio >= num_tokens;
    return std::tuple(static_cast<double>(num_recent_[worker]) >= limit,
                      UINT64_MAX - (counts ? hits_[worker] : 0), num_recent_[worker],
                      num_routed_[worker]);
  };
  std::uint32_t best = 0;
  for (std::uint32_t worker = 1; worker < hits_.size(); ++worker) {
    if (rank_of(worker) < rank_of(best)) best = worker;
  }
  return best;
}

void router::report(std::uint32_t worker, std::size_t group, std::span<const std::uint64_t> stored,
                    std::span<const std::uint64_t> removed) {
  const std::optional<std::size_t> indexed = indexed_groups_[group];
  if (!index_ || !indexed) return;
  index_->add(worker, *indexed, stored);
  index_->remove(worker, *indexed, removed);
}

double router::busiest_load() const {
  if (num_requests_ == 0) return 1;
  return static_cast<double>(std::ranges::max(num_routed_) * num_routed_.size()) /
         static_cast<double>(num_requests_);
}

}  // namespace densefold::detail::replay
