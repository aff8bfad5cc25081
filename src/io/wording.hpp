#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace densefold::detail {

/// As in "1 event" and "2 events".
inline std::string counted(std::uint64_t count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

/// With each control character as its code, so that a file's name cannot steer a terminal.
inline std::string printable(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string shown;
  for (std::size_t i = 0; i < text.size(); ++i) {
    // In UTF-8, 0xC2 comes before those from 0x80 to 0x9F.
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
