#include "pipeline/preprocess/rvt_labels.hpp"
#include <algorithm>
#include <cmath>

#include "base/errors.hpp"

namespace densefold::preprocess {
namespace {

/// Labels are kept at multiples of this: 4 Hz for Gen1, and about 10 Hz for Gen4.
std::int64_t label_period_us(std::span<const std::int64_t> times_us, preset which) {
  if (which == preset::rvt_gen1 || times_us.size() < 2) return 250'000;
  std::vector<std::int64_t> gaps;
  for (std::size_t i = 1; i < times_us.size(); ++i) gaps.push_back(times_us[i] - times_us[i - 1]);
  std::ranges::sort(gaps);
  const double median =
      static_cast<double>(gaps[(gaps.size() - 1) / 2] + gaps[gaps.size() / 2]) / 2;
  const double rate_hz = std::nearbyint(1e6 / median);
  if (rate_hz != 30 && rate_hz != 60) {
    detail::fail<data_error>("its labels come every ", median, " us, but rvt-gen4 takes window ",
                             "ends only from labels at 30 or 60 Hz; give them with ",
                             detail::the_option("ends"));
  }
  return static_cast<std::int64_t>(rate_hz / 10 * median);
}

}  // namespace

label_schedule schedule_for(std::span<const std::int64_t> times_us, preset which,
                            std::uint64_t max_windows) {
  constexpr std::int64_t earliest_us = 100'000, step_us = 50'000, jitter_us = 2'000;
  constexpr std::int64_t windows_per_period = 2;
  const auto first = std::ranges::lower_bound(times_us, earliest_us);
  if (first == times_us.end()) return {};
  if (static_cast<std::uint64_t>(times_us.back() / step_us) > max_windows) {
    detail::fail<limit_error>("its last label is at ", times_us.back(), " us, and windows from 0 ",
                              "to there would be more than ", detail::option("max_windows"), " (",
                              max_windows, ")");
  }
  const std::int64_t period_us = label_period_us(times_us, which);

  label_schedule result{{*first}, {}};
  for (std::int64_t end = *first; end > step_us; end -= step_us) result.ends_us.push_back(end);
  std::ranges::reverse(result.ends_us);
  for (const std::int64_t time : std::span(first + 1, times_us.end())) {
    const std::int64_t before = result.label_times_us.back(), gap = time - before;
    const std::int64_t periods = (gap + period_us / 2) / period_us;
    if (periods == 0 || std::abs(gap - periods * period_us) > jitter_us) continue;
    const std::int64_t count = periods * windows_per_period;
    const double step = static_cast<double>(gap) / static_cast<double>(count);
    for (std::int64_t i = 1; i < count; ++i) {
      result.ends_us.push_back(static_cast<std::int64_t>(i * step + before));
    }
    result.ends_us.push_back(time);
    result.label_times_us.push_back(time);
  }
  return result;
}

}  // namespace densefold::preprocess
