#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/quantities.hpp"
#include "densefold/events/transform.hpp"

// Parsers for the values of flags. Each throws an `argument_error` that says what it expected.
namespace densefold::cli {

using detail::quantities::parse_bytes;
using detail::quantities::parse_count;
using detail::quantities::reject;

std::int64_t parse_integer(std::string_view text, std::int64_t least,
                           std::int64_t most = INT64_MAX);
double parse_number(std::string_view text);

/// Microseconds, from a number and a unit: "200us", "50ms", "1.5s". Only 0 needs no unit.
double parse_duration_us(std::string_view text);
/// A duration that is above 0.
double parse_length_us(std::string_view text);
/// A duration in whole microseconds. It is exact, even for Unix times.
std::int64_t parse_time_us(std::string_view text);
/// The same, above 0.
std::int64_t parse_period_us(std::string_view text);
/// A duration in whole microseconds that is not negative; or "none", for no limit.
std::int64_t parse_limit_us(std::string_view text);

/// The items between commas, without the spaces around them.
std::vector<std::string_view> split_list(std::string_view text);

/// From "1280x720".
events::sensor_size parse_sensor(std::string_view text);

struct region {
  events::sensor_size size;
  std::optional<events::pixel> corner;
};

/// From "640x480" or "640x480+10-4".
region parse_region(std::string_view text);

/// From "500Hz" or "2kHz".
double parse_rate_hz(std::string_view text);

template <class T>
T parse_choice(std::string_view text,
               std::initializer_list<std::pair<std::string_view, T>> choices) {
  std::string names;
  for (const auto& [name, value] : choices) {
    if (text == name) return value;
    names.append(names.empty() ? "one of " : ", ").append(name);
  }
  reject(text, names);
}

}  // namespace densefold::cli
