#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace densefold::detail {

/// As in "1 event" and "2 events".
inline std::string counted(std::uint64_t count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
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
