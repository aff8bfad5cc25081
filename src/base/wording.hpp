#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/errors.hpp"

// Parts of messages.
namespace densefold::detail {

/// As in "1 event" and "2 events".
inline std::string counted(std::uint64_t count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

/// `text_of(item)` for each item, with `separator` between.
template <class Items, class Text = std::identity>
std::string joined(const Items& items, std::string_view separator, const Text& text_of = {}) {
  std::string list;
  for (std::string_view before; const auto& item : items) {
    list += concat(std::exchange(before, separator), text_of(item));
  }
  return list;
}

/// The same with commas. After `most` items it says how many are left.
template <class Items, class Text = std::identity>
std::string comma_list(const Items& items, const Text& text_of = {}, std::size_t most = SIZE_MAX) {
  if (items.size() <= most) return joined(items, ", ", text_of);
  const std::string first = joined(std::span(items).first(most), ", ", text_of);
  return concat(first, " and ", items.size() - most, " more");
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
