#include "cli/bench/timing.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

namespace densefold::cli::bench {

std::uint64_t call_quota::spend(const std::function<void()>& call) const {
  std::uint64_t done = 0;
  for (double spent = 0; done < most_calls() && (calls || done < least_calls || spent < seconds);
       ++done) {
    spent += seconds_of(call);
  }
  return done;
}

call_times summarize(std::span<double> seconds) {
  std::ranges::sort(seconds);
  const auto percentile = [&](std::size_t rank) {
    return seconds[(seconds.size() * rank + 99) / 100 - 1];
  };
  const double total = std::accumulate(seconds.begin(), seconds.end(), 0.0);
  return {.mean = total / static_cast<double>(seconds.size()),
          .min = seconds.front(),
          .p50 = percentile(50),
          .p95 = percentile(95),
          .p99 = percentile(99),
          .max = seconds.back()};
}

double baseline_seconds(const std::function<void()>& call) {
  call();
  std::vector<double> seconds;
  baseline_quota.spend([&] { seconds.push_back(seconds_of(call)); });
  return summarize(seconds).p50;
}

}  // namespace densefold::cli::bench
