#pragma once

// Numbers with units, as people write them for the command and in Python.

#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/errors.hpp"

namespace densefold::detail::quantities {

struct unit {
  std::string_view name;
  long double size;
};

inline constexpr std::array<unit, 15> byte_units{{{"", 1},
                                                  {"B", 1},
                                                  {"kB", 1e3},
                                                  {"KB", 1e3},
                                                  {"MB", 1e6},
                                                  {"GB", 1e9},
                                                  {"TB", 1e12},
                                                  {"KiB", 0x1p10},
                                                  {"MiB", 0x1p20},
                                                  {"GiB", 0x1p30},
                                                  {"TiB", 0x1p40},
                                                  {"K", 0x1p10},
                                                  {"M", 0x1p20},
                                                  {"G", 0x1p30},
                                                  {"T", 0x1p40}}};
inline constexpr std::array<unit, 4> count_units{{{"", 1}, {"k", 1e3}, {"K", 1e3}, {"M", 1e6}}};
inline constexpr long double largest_quantity = 0x1p62;

/// Takes a finite number off the front of `text`.
template <class T>
std::optional<T> take_number(std::string_view& text) {
  T number{};
  const auto [stop, problem] =
      std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), number);
  if (problem != std::errc() || !std::isfinite(number)) return std::nullopt;
  text.remove_prefix(stop - text.data());
  return number;
}

/// In long double, so that 1.1ms rounds to exactly 1100, and every 64-bit time is held.
inline std::optional<long double> to_quantity(std::string_view text, std::span<const unit> units) {
  const std::optional<long double> number = take_number<long double>(text);
  if (text.starts_with(' ')) text.remove_prefix(1);
  for (const unit& each : units) {
    if (number && text == each.name) return *number * each.size;
  }
  return std::nullopt;
}

inline bool is_nearly_whole(long double quantity) {
  const long double rounding_error = std::abs(quantity) / largest_quantity;
  return std::abs(quantity - std::round(quantity)) <= rounding_error;
}

[[noreturn]] inline void reject(std::string_view text, std::string_view expected) {
  fail<argument_error>("got \"", text, "\"; expected ", expected);
}

/// Bytes, from "4096", "500MB" or "8GiB".
inline std::uint64_t parse_bytes(std::string_view text) {
  const std::optional<long double> size = to_quantity(text, byte_units);
  if (size && *size >= 1 && *size <= largest_quantity) return std::llround(*size);
  reject(text, "a size such as 500MB or 16GiB");
}

/// From "20000", "20k" or "1.5M", in powers of ten.
inline std::uint64_t parse_count(std::string_view text) {
  const long double count = to_quantity(text, count_units).value_or(-1);
  if (count >= 0 && count <= largest_quantity && is_nearly_whole(count)) return std::llround(count);
  reject(text, "a whole number such as 5000, 20k or 1.5M");
}

}  // namespace densefold::detail::quantities
