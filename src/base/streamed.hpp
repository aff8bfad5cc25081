#pragma once

#include <iomanip>
#include <sstream>
#include <string>

namespace densefold::detail {

/// The parts as a stream writes them, for what `concat` does not take: manipulators, addresses and
/// a file's `rdbuf`.
template <class... Parts>
std::string streamed(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

}  // namespace densefold::detail
