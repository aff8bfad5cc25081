#include "pipeline/preprocess/label_schedule.hpp"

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

void check_count(std::int64_t from_us, std::int64_t last_us, std::int64_t step_us,
                 std::uint64_t max_windows) {
  if (static_cast<std::uint64_t>((last_us - from_us) / step_us) <= max_windows) return;
  detail::fail<limit_error>("its last label is at ", last_us, " us, and windows from ", from_us,
                            " to there would be more than ", detail::option("max_windows"), " (",
                            max_windows, ")");
}

/// Windows end at the first label, and every step before it that is after `origin_us`.
label_schedule starting_with(std::int64_t first_us, std::int64_t step_us, std::int64_t origin_us) {
  label_schedule result{{first_us}, {first_us}};
  for (std::int64_t end = first_us - step_us; end > origin_us; end -= step_us) {
    result.ends_us.push_back(end);
  }
  std::ranges::reverse(result.ends_us);
  return result;
}

/// Adds a label, and cuts the time since the one before into `count` equal steps.
void add_label(label_schedule& schedule, std::int64_t time_us, std::int64_t count) {
  const std::int64_t before = schedule.label_times_us.back();
  const double step = static_cast<double>(time_us - before) / static_cast<double>(count);
  for (std::int64_t i = 1; i < count; ++i) {
    schedule.ends_us.push_back(static_cast<std::int64_t>(i * step + before));
  }
  schedule.ends_us.push_back(time_us);
  schedule.label_times_us.push_back(time_us);
}

}  // namespace

label_schedule rvt_schedule(std::span<const std::int64_t> times_us, preset which,
                            std::uint64_t max_windows) {
  constexpr std::int64_t earliest_us = 100'000, step_us = 50'000, jitter_us = 2'000;
  constexpr std::int64_t windows_per_period = 2;
  const auto first = std::ranges::lower_bound(times_us, earliest_us);
  if (first == times_us.end()) return {};
  check_count(0, times_us.back(), step_us, max_windows);
  const std::int64_t period_us = label_period_us(times_us, which);

  label_schedule result = starting_with(*first, step_us, step_us);
  for (const std::int64_t time : std::span(first + 1, times_us.end())) {
    const std::int64_t gap = time - result.label_times_us.back();
    const std::int64_t periods = (gap + period_us / 2) / period_us;
    if (periods == 0 || std::abs(gap - periods * period_us) > jitter_us) continue;
    add_label(result, time, periods * windows_per_period);
  }
  return result;
}

label_schedule stepped_schedule(std::span<const std::int64_t> times_us, std::int64_t step_us,
                                std::int64_t origin_us, std::uint64_t max_windows) {
  if (times_us.empty()) return {};
  check_count(std::min(origin_us, times_us.front()), times_us.back(), step_us, max_windows);
  label_schedule result = starting_with(times_us.front(), step_us, origin_us);
  for (std::size_t i = 1; i < times_us.size(); ++i) {
    const std::int64_t before = result.label_times_us.back();
    const auto miss_of = [&](std::size_t k) { return std::abs(times_us[k] - before - step_us); };
    const std::int64_t steps = (times_us[i] - before + step_us / 2) / step_us;
    if (steps == 0 || (i + 1 < times_us.size() && miss_of(i + 1) < miss_of(i))) continue;
    add_label(result, times_us[i], steps);
  }
  return result;
}

}  // namespace densefold::preprocess
