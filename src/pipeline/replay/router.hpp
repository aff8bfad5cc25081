#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "densefold/bitmap/index.hpp"
#include "pipeline/replay/replay.hpp"

namespace densefold::detail::replay {

/// Chooses a worker for each request. Like a real router, it knows the caches only through an index
/// of what the workers report.
class router {
 public:
  struct choice {
    std::uint32_t worker = 0;
    std::uint64_t expected_tokens = 0;
  };

  router(const setup& fleet, routing policy);

  choice route(context& ctx, const bitmap::hashed_prompt& asked);
  void report(std::uint32_t worker, std::size_t group, std::span<const std::uint64_t> stored,
              std::span<const std::uint64_t> removed);

  /// The busiest worker's requests so far, as a multiple of the mean.
  double busiest_load() const;

 private:
  std::uint32_t best_within_limit(std::uint64_t num_tokens) const;

  routing policy_;
  double max_load_;
  /// For each of the model's groups, its number in the index, if it is there.
  std::vector<std::optional<std::size_t>> indexed_groups_;
  std::optional<bitmap::index> index_;
  std::vector<std::uint64_t> hits_;

  std::deque<std::uint32_t> recent_;  ///< The workers of the recent requests, oldest first.
  std::vector<std::uint64_t> num_recent_;
  std::vector<std::uint64_t> num_routed_;
  std::uint64_t num_requests_ = 0;
};

}  // namespace densefold::detail::replay
