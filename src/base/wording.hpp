#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace densefold::detail {

inline std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

/// As in "1 event" and "2 events".
inline std::string counted(std::uint64_t count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

/// Replaces each control character with its code, so that a file's name cannot control a terminal.
inline std::string printable(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string shown;
  for (std::size_t i = 0; i < text.size(); ++i) {
    // In UTF-8, the control characters from 0x80 to 0x9F are preceded by 0xC2.
    const bool is_high = text[i] == '\xC2' && i + 1 < text.size() && (text[i + 1] & 0xE0) == 0x80;
    const auto code = static_cast<unsigned char>(text[is_high ? ++i : i]);
    if (is_high || code < ' ' || code == 0x7F) {
      shown += {'\\', 'x', digits[code >> 4], digits[code & 15]};
    } else {
      shown += text[i];
    }
  }
  return shown;
}

/// Text from a file, in quotes and fit for a message: short, and in printable ASCII.
inline std::string excerpt(std::string_view text) {
  constexpr std::size_t max_size = 60;
  std::string shown(text.substr(0, max_size));
  for (char& c : shown) {
    if (c < ' ' || c > '~') c = c == '\t' ? ' ' : '?';
  }
  return '"' + shown + (text.size() > max_size ? "...\"" : "\"");
}

}  // namespace densefold::detail

// Text in files, whatever the locale.
namespace densefold::detail {

inline constexpr std::string_view blanks = " \t\r";

constexpr bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
/// A line feed counts as a control character; a tab or a carriage return does not.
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
