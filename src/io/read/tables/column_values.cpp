#include "io/read/tables/column_values.hpp"

#include <algorithm>
#include <cmath>

#include "base/errors.hpp"

namespace densefold::detail {
namespace {

bool is_whole_number(double value) { return value == std::trunc(value); }

/// Allows 1% of the values to fail, since real data has a few outliers.
template <class Test>
bool nearly_all(const column_sample& values, const Test& test) {
  const std::size_t passed = std::ranges::count_if(values, test);
  return 100 * passed >= 99 * values.size();
}

bool could_be_coordinates(const column_sample& values) {
  constexpr double widest_sensor = 4096;
  return nearly_all(values,
                    [](double v) { return v >= 0 && v < widest_sensor && is_whole_number(v); });
}

bool are_ones_and_twos(const column_sample& values) {
  return std::ranges::count(values, 2) > 0 && std::ranges::count(values, 0) == 0 &&
         nearly_all(values, [](double v) { return v == 1 || v == 2; });
}

bool could_be_polarities(const column_sample& values) {
  const auto is_one_or_wrapped = [](double v) {
    return v == 1 || v == UINT8_MAX || v == UINT16_MAX || v == UINT32_MAX || v >= 0x1p63;
  };
  return nearly_all(values, [](double v) { return v == 0 || std::abs(v) == 1; }) ||
         are_ones_and_twos(values) || nearly_all(values, is_one_or_wrapped);
}

std::size_t count_steps(const column_sample& values, int direction) {
  std::size_t count = 0;
  for (std::size_t i = 1; i < values.size(); ++i)
    count += int{direction * (values[i] - values[i - 1]) > 0};
  return count;
}

/// Values that cannot be coordinates must be times, sorted or not. Others must mostly rise.
bool could_be_times(const column_sample& values) {
  return !could_be_coordinates(values) || 8 * count_steps(values, -1) < values.size();
}

/// With fewer distinct times than this, their steps tell nothing of their unit.
constexpr std::size_t enough_steps = 16;
/// Events that are closer than this count as one burst.
constexpr double short_gap_us = 1500;
/// No sensor up to the size of a DAVIS346 reads out more events.
constexpr double most_per_second = 12e6;

/// Why the times may not be microseconds. Empty if there is no reason.
std::string_view doubt_of_us(const column_sample& times) {
  const auto [first, last] = std::ranges::minmax(times);
  if (last >= 1e17) return "they are too large for microseconds";
  if (first >= 1e12 && last < 3e12) return "they look like Unix times in milliseconds";
  const auto is_on_grid = [start = first](double t) { return std::fmod(t - start, 1000) == 0; };
  if (std::ranges::all_of(times, is_on_grid) && count_steps(times, 1) >= enough_steps) {
    return "they go in steps of 1000, as nanoseconds would";
  }
  return {};
}

/// Why the times may not be seconds. Empty if there is no reason.
std::string_view doubt_of_seconds(const column_sample& times) {
  const auto [first, last] = std::ranges::minmax(times);
  if (last >= 1e11) return "they are too large for seconds";
  if (std::ranges::all_of(
          times, [](double t) { return std::abs(t * 1e3 - std::round(t * 1e3)) < 5e-4; })) {
    return "they have three decimals at most, as milliseconds would";
  }
  const std::size_t steps = count_steps(times, 1);
  const bool is_slow = steps >= enough_steps && last - first > static_cast<double>(steps);
  // For a full sample, `event_rate_check` is the better test.
  return is_slow && times.size() < 1000 ? "events are then seconds apart" : "";
}

message doubt_of(const input_file& file, io::time_unit unit, std::string_view reason) {
  return compose(file.name(), ": the unit of time is ambiguous. They would be taken for ",
                 unit == io::time_unit::s ? "seconds" : "microseconds", ", but ", reason,
                 "; give it with ", the_option("time_unit"));
}

}  // namespace

std::optional<unsigned> event_axis_of(std::span<const std::uint64_t> shape) {
  const auto could_be_columns = [](std::uint64_t size) { return size >= 4 && size <= 16; };
  if (shape.size() != 2 || std::ranges::none_of(shape, could_be_columns)) return std::nullopt;
  return shape[1] != 4 && (shape[0] == 4 || !could_be_columns(shape[1])) ? 1 : 0;
}

bool values_fit(std::span<const column_sample> columns, const column_indices& indices) {
  return columns.size() == indices.size() && could_be_times(columns[indices[t_field]]) &&
         could_be_coordinates(columns[indices[x_field]]) &&
         could_be_coordinates(columns[indices[y_field]]) &&
         could_be_polarities(columns[indices[p_field]]);
}

column_indices indices_by_value(const input_file& file, std::span<const column_sample> columns) {
  if (columns.size() != 4) {
    fail<data_error>(file.name(), " has ", columns.size(),
                     " columns and no names for them; say what each holds with ",
                     the_option("columns"), ", as in _,t,x,y,p, where _ skips one");
  }
  std::vector<column_indices> orders{{0, 1, 2, 3}, {3, 0, 1, 2}, {2, 0, 1, 3}};
  std::erase_if(orders, [&](const column_indices& order) { return !values_fit(columns, order); });
  // Small coordinates may look like the rarer ways to write polarities.
  const auto has_rare_code = [&](const column_indices& order) {
    return std::ranges::any_of(columns[order[p_field]], [](double p) { return p > 1; });
  };
  if (!std::ranges::all_of(orders, has_rare_code)) std::erase_if(orders, has_rare_code);
  if (orders.size() == 1) return orders[0];
  fail<data_error>(
      file.name(),
      ": the order of the columns is ambiguous. They have no names, and their values fit ",
      orders.empty() ? "none of t,x,y,p and x,y,p,t and x,y,t,p"
                     : "both " + to_string(orders[0]) + " and " + to_string(orders[1]),
      "; give it with ", the_option("columns"));
}

polarity_code polarity_code_of(const column_sample& polarities) {
  if (std::ranges::any_of(polarities, [](double p) { return p <= 0; }))
    return polarity_code::zero_or_below;
  if (are_ones_and_twos(polarities)) return polarity_code::one;
  return std::ranges::count(polarities, 2) > 0 ? polarity_code::zero_or_below
                                               : polarity_code::wrapped;
}

io::time_unit default_unit_of(const column_sample& times) {
  return std::ranges::all_of(times, is_whole_number) ? io::time_unit::us : io::time_unit::s;
}

io::time_unit unit_by_value(const input_file& file,
                            const std::function<column_sample(event_field)>& sample) {
  const column_sample times = sample(t_field);
  if (times.empty()) return io::time_unit::us;
  const io::time_unit unit = default_unit_of(times);
  const bool are_whole = unit == io::time_unit::us;
  if (const std::string_view reason = are_whole ? doubt_of_us(times) : doubt_of_seconds(times);
      !reason.empty()) {
    fail_in_doubt(file, unit, reason);
  }
  // Most samples have a mean gap that is plausible for any sensor, so x and y need not be loaded.
  const double mean_gap_us =
      (times.back() - times.front()) * (are_whole ? 1 : 1e6) / static_cast<double>(times.size());
  if (mean_gap_us > 1e6 / most_per_second && mean_gap_us < short_gap_us / 2) return unit;
  const column_sample x = sample(x_field), y = sample(y_field);
  event_rate_check rate;
  for (std::size_t i = 0; i < std::min({times.size(), x.size(), y.size()}); ++i) {
    rate.add(times[i] * (are_whole ? 1 : 1e6), x[i], y[i]);
  }
  const std::string_view reason = rate.problem();
  if (!reason.empty()) throw implausible_rate(doubt_of(file, unit, reason), unit);
  return unit;
}

void fail_in_doubt(const input_file& file, io::time_unit unit, std::string_view reason) {
  throw data_error(doubt_of(file, unit, reason));
}

void event_rate_check::add(double t_us, double x, double y) {
  if (count_++ == 0) first_us_ = last_us_ = t_us;
  short_gaps_ += int{std::abs(t_us - last_us_) < short_gap_us};
  last_us_ = t_us;
  width_ = std::max(width_, x + 1);
  height_ = std::max(height_, y + 1);
}

std::string_view event_rate_check::problem() const {
  constexpr std::uint64_t enough_events = 1000;
  if (count_ < enough_events || last_us_ <= first_us_) return {};
  const double per_second = static_cast<double>(count_) / (last_us_ - first_us_) * 1e6;
  // Noise alone gives a pixel ten times this rate. A filtered recording may have less, but its
  // events then come in bursts.
  const double fewest_per_second = std::max(0.005 * width_ * height_, 25.0);
  if (per_second < fewest_per_second && 2 * short_gaps_ < count_) {
    return "events are then too far apart for a camera, as they are if the unit is a finer one";
  }
  // A larger sensor's events, scaled down to this size, may be faster than that for a while.
  const bool is_brief = last_us_ - first_us_ < 2000;
  if (per_second > (is_brief ? 1 : 4) * most_per_second && width_ <= 346 && height_ <= 260) {
    return "events then come too fast for so small a sensor, as they do if the unit is a coarser "
           "one";
  }
  return {};
}

}  // namespace densefold::detail
