#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace densefold::detail {

/// As in "1 event" and "2 events".
inline std::string counted(std::uint64_t count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

}  // namespace densefold::detail
