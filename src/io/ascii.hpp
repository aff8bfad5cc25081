#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

// Text in files, whatever the locale.
namespace densefold::detail {

inline constexpr std::string_view blanks = " \t\r";

constexpr bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
/// A line feed is one.
constexpr bool is_control(unsigned char c) { return c < ' ' && c != '\t' && c != '\r'; }

constexpr bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != text.npos;
}

/// `text` without the blanks around it.
constexpr std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

inline std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return result;
}

/// 0 unless all of `text` is a number that fits.
inline std::uint16_t small_number(std::string_view text) {
  text = trimmed(text);
  std::uint16_t number = 0;
  const char* const last = std::to_address(text.end());
  return std::from_chars(std::to_address(text.begin()), last, number).ptr == last ? number : 0;
}

}  // namespace densefold::detail
