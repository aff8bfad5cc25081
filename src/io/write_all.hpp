#pragma once

#include <unistd.h>

#include <cerrno>
#include <string_view>

namespace densefold::detail {

/// Returns false, with `errno` set, if it could not.
inline bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

}  // namespace densefold::detail
