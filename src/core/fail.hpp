#pragma once

#include <sstream>
#include <string>

#include "densefold/error.hpp"

namespace densefold::detail {

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text.precision(15);
  (text << ... << parts);
  return text.str();
}

/// Throws `Error` with the parts joined. Out of line, so that a check costs only its branch.
template <class Error, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Parts... parts) {  // NOLINT(performance-*)
  throw Error(concat(parts...));
}

}  // namespace densefold::detail
