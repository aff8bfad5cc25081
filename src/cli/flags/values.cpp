#include "cli/flags/values.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "densefold/events/options.hpp"

namespace densefold::cli {
namespace {

using detail::concat;
using namespace detail::quantities;

constexpr std::array<unit, 8> time_units{{{"ns", 1e-3L},
                                          {"us", 1},
                                          {"\u00B5s", 1},  // The micro sign,
                                          {"\u03BCs", 1},  // and the Greek letter.
                                          {"ms", 1e3},
                                          {"s", 1e6},
                                          {"min", 60e6},
                                          {"h", 3600e6}}};
constexpr std::array<unit, 3> rate_units{{{"", 1}, {"Hz", 1}, {"kHz", 1e3}}};

template <class T>
std::optional<T> to_number(std::string_view text) {
  const std::optional<T> number = take_number<T>(text);
  return text.empty() ? number : std::nullopt;
}

long double exact_duration_us(std::string_view text) {
  if (const std::optional<double> bare = to_number<double>(text)) {
    if (*bare == 0) return 0;
    detail::fail<argument_error>(text, " needs a unit: write ", text, "us, ", text, "ms or ", text,
                                 "s");
  }
  const std::optional<long double> duration = to_quantity(text, time_units);
  if (!duration) reject(text, "a number and a unit (ns, us, ms, s, min or h), as in 1.5ms");
  if (std::abs(*duration) > largest_quantity) reject(text, "at most 2^62 us");
  return *duration;
}

}  // namespace

std::int64_t parse_integer(std::string_view text, std::int64_t least, std::int64_t most) {
  const std::optional<std::int64_t> number = to_number<std::int64_t>(text);
  if (number && *number >= least && *number <= most) return *number;
  reject(text, concat("a whole number from ", least, " to ",
                      most == INT64_MAX ? "2^63 - 1" : std::to_string(most)));
}

double parse_number(std::string_view text) {
  if (const std::optional<double> number = to_number<double>(text)) return *number;
  reject(text, "a number without a unit");
}

double parse_duration_us(std::string_view text) {
  return static_cast<double>(exact_duration_us(text));
}

double parse_length_us(std::string_view text) {
  const double length = parse_duration_us(text);
  if (length <= 0) reject(text, "a duration above 0");
  return length;
}

std::int64_t parse_time_us(std::string_view text) {
  const long double time = exact_duration_us(text);
  if (!is_nearly_whole(time)) reject(text, "whole microseconds");
  return std::llround(time);
}

std::int64_t parse_period_us(std::string_view text) {
  const std::int64_t period = parse_time_us(text);
  if (period <= 0) reject(text, "a duration above 0");
  return period;
}

std::int64_t parse_limit_us(std::string_view text) {
  if (text == "none") return events::no_limit;
  const std::int64_t limit = parse_time_us(text);
  if (limit < 0) reject(text, "a duration of 0 or more, or none");
  return limit;
}

std::vector<std::string_view> split_list(std::string_view text) {
  std::vector<std::string_view> items;
  for (std::size_t begin = 0; begin <= text.size();) {
    const std::string_view item = text.substr(begin, text.find(',', begin) - begin);
    begin += item.size() + 1;
    items.push_back(detail::trimmed(item));
  }
  return items;
}

events::sensor_size parse_sensor(std::string_view text) {
  std::string_view rest = text;
  const int width = take_number<std::uint16_t>(rest).value_or(0);
  const bool has_x = rest.starts_with('x') || rest.starts_with('X');
  const int height = has_x ? to_number<std::uint16_t>(rest.substr(1)).value_or(0) : 0;
  if (width == 0 || height == 0) reject(text, "WIDTHxHEIGHT, each from 1 to 65535, as in 1280x720");
  return {width, height};
}

region parse_region(std::string_view text) {
  const std::size_t size_end = std::min(text.find_first_of("+-"), text.size());
  const events::sensor_size size = parse_sensor(text.substr(0, size_end));
  std::string_view rest = text.substr(size_end);
  if (rest.empty()) return {size, std::nullopt};
  const auto take_offset = [&] {
    if (rest.starts_with('+')) rest.remove_prefix(1);
    return take_number<std::int32_t>(rest);
  };
  const std::optional<std::int32_t> x = take_offset();
  const std::optional<std::int32_t> y = take_offset();
  if (!x || !y || !rest.empty()) reject(text, "WIDTHxHEIGHT+X+Y, as in 640x480+320+120");
  return {size, events::pixel{*x, *y}};
}

double parse_rate_hz(std::string_view text) {
  const std::optional<long double> rate = to_quantity(text, rate_units);
  if (rate && *rate > 0 && *rate <= largest_quantity) return static_cast<double>(*rate);
  reject(text, "a rate above 0, such as 500Hz or 2kHz");
}

}  // namespace densefold::cli
