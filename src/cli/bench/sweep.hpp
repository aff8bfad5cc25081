#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "cli/bench/results.hpp"

namespace densefold::cli::bench {

/// 1, 2 and 5 times the powers of ten from `smallest` on, and then `largest`.
std::vector<std::uint64_t> sweep_sizes(std::uint64_t smallest, std::uint64_t largest);

/// How two contenders compare over a sweep. Every size here was measured.
struct verdict {
  /// Medians that differ by less than this factor count as a tie.
  static constexpr double margin = 1.05;

  std::size_t winner = 0;  ///< The index of the faster contender at the largest size.
  std::size_t loser = 0;
  /// The winner is ahead from this size on. Unset if the two are level at the largest.
  std::optional<std::uint64_t> ahead_from{};
  /// The largest size at which the loser is ahead, if it ever is.
  std::optional<std::uint64_t> behind_at{};
};

/// A verdict for each pair of contenders. `heats` must not be empty.
std::vector<verdict> judge(std::span<const heat> heats);

}  // namespace densefold::cli::bench
