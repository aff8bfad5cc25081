#pragma once

#include <charconv>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

// Parsing text, whatever the locale.
namespace densefold::detail {

inline constexpr std::string_view blanks = " \t\r";

constexpr bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
/// A line feed counts as a control character; a tab or a carriage return does not.
constexpr bool is_control(unsigned char c) { return c < ' ' && c != '\t' && c != '\r'; }

constexpr bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != text.npos;
}

inline std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(mark) ? mark.size() : 0);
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

/// Nothing unless all of `text` is a number that fits.
template <class T>
std::optional<T> integer_in(std::string_view text) {
  T number = 0;
  const char* const last = std::to_address(text.end());
  const auto [stop, problem] = std::from_chars(std::to_address(text.begin()), last, number);
  if (problem != std::errc{} || stop != last) return std::nullopt;
  return number;
}

/// The same with blanks around it allowed, and 0 in place of nothing.
inline std::uint16_t small_number(std::string_view text) {
  return integer_in<std::uint16_t>(trimmed(text)).value_or(0);
}

}  // namespace densefold::detail
