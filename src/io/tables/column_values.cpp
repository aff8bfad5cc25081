#include "io/tables/column_values.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"

namespace densefold::detail {
namespace {

bool is_whole_number(double value) { return value == std::trunc(value); }

/// Real data has the odd stray value.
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

bool could_be_polarities(const column_sample& values) {
  return nearly_all(values, [](double v) { return v == 0 || std::abs(v) == 1; });
}

std::size_t count_steps(const column_sample& values, int direction) {
  std::size_t count = 0;
  for (std::size_t i = 1; i < values.size(); ++i)
    count += int{direction * (values[i] - values[i - 1]) > 0};
  return count;
}

/// Values that are no coordinates can only be times, sorted or not.
bool could_be_times(const column_sample& values) {
  return !could_be_coordinates(values) || 8 * count_steps(values, -1) < values.size();
}

}  // namespace

bool values_fit(std::span<const column_sample> columns, const column_places& places) {
  return columns.size() == places.size() && could_be_times(columns[places[t_field]]) &&
         could_be_coordinates(columns[places[x_field]]) &&
         could_be_coordinates(columns[places[y_field]]) &&
         could_be_polarities(columns[places[p_field]]);
}

column_places places_by_value(const input_file& file, std::span<const column_sample> columns) {
  if (columns.size() != 4) {
    fail<data_error>(file.name(), " has ", columns.size(),
                     " columns and no names for them; say what each holds with the option columns, "
                     "as in _,t,x,y,p, where _ skips one");
  }
  std::vector<column_places> orders{{0, 1, 2, 3}, {3, 0, 1, 2}, {2, 0, 1, 3}};
  std::erase_if(orders, [&](const column_places& order) { return !values_fit(columns, order); });
  if (orders.size() == 1) return orders[0];
  fail<data_error>(
      file.name(),
      ": the order of the columns is ambiguous. They have no names, and their values fit ",
      orders.empty() ? "none of t,x,y,p and x,y,p,t and x,y,t,p"
                     : "both " + to_string(orders[0]) + " and " + to_string(orders[1]),
      "; give it with the option columns");
}

io::time_unit unit_by_value(const input_file& file, const column_sample& times,
                            std::vector<std::string>& warnings) {
  if (times.empty()) return io::time_unit::us;
  const bool are_whole = std::ranges::all_of(times, is_whole_number);
  const io::time_unit unit = are_whole ? io::time_unit::us : io::time_unit::s;
  const auto [first, last] = std::ranges::minmax(times);

  // The year 5138, on the Unix clock.
  if (last >= (are_whole ? 1e17 : 1e11)) {
    fail<data_error>(file.name(), ": the unit of time is ambiguous. ", last, " is too large for ",
                     are_whole ? "microseconds" : "seconds", "; give it with the option time_unit");
  }
  const auto are_multiples_of = [&](double step) {
    return std::ranges::all_of(
        times, [step](double t) { return std::abs(t / step - std::round(t / step)) < 5e-4; });
  };
  const auto doubt = [&](std::string_view reason) { warnings.push_back(doubt_of(unit, reason)); };
  constexpr std::size_t enough_steps = 16;
  const std::size_t steps = count_steps(times, 1);
  if (!are_whole && are_multiples_of(1e-3)) {
    doubt("they have three decimals at most, as milliseconds would");
  } else if (!are_whole && steps >= enough_steps && last - first > static_cast<double>(steps)) {
    doubt("events are then seconds apart");
  } else if (are_whole && steps >= enough_steps && are_multiples_of(1e3)) {
    doubt("they all end in 000, as nanoseconds would");
  } else if (are_whole && first >= 1e12 && last < 3e12) {
    doubt("they look like Unix times in milliseconds");
  }
  return unit;
}

std::string doubt_of(io::time_unit unit, std::string_view reason) {
  return concat("took the times for ", unit == io::time_unit::s ? "seconds" : "microseconds",
                ", though ", reason, "; the option time_unit settles it");
}

}  // namespace densefold::detail
