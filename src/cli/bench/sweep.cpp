#include "cli/bench/sweep.hpp"

#include <utility>

namespace densefold::cli::bench {
namespace {

bool is_ahead(const heat& in, std::size_t one, std::size_t other) {
  return in.contenders[one].times.p50 * verdict::margin < in.contenders[other].times.p50;
}

verdict judge_pair(std::span<const heat> heats, std::size_t one, std::size_t other) {
  if (is_ahead(heats.back(), other, one)) std::swap(one, other);
  verdict found{one, other};
  auto at = heats.rbegin();
  for (; at != heats.rend() && is_ahead(*at, one, other); ++at) found.ahead_from = at->size;
  while (at != heats.rend() && !is_ahead(*at, other, one)) ++at;
  if (found.ahead_from && at != heats.rend()) found.behind_at = at->size;
  return found;
}

}  // namespace

std::vector<std::uint64_t> sweep_sizes(std::uint64_t smallest, std::uint64_t largest) {
  std::vector<std::uint64_t> sizes;
  for (std::uint64_t decade = smallest; decade < largest; decade *= 10) {
    for (const std::uint64_t size : {decade, 2 * decade, 5 * decade}) {
      if (size < largest) sizes.push_back(size);
    }
  }
  sizes.push_back(largest);
  return sizes;
}

std::vector<verdict> judge(std::span<const heat> heats) {
  std::vector<verdict> all;
  for (std::size_t later = 1; later < heats[0].contenders.size(); ++later) {
    for (std::size_t earlier = 0; earlier < later; ++earlier) {
      all.push_back(judge_pair(heats, earlier, later));
    }
  }
  return all;
}

}  // namespace densefold::cli::bench
