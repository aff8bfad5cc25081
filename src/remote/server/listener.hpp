#pragma once

#include <sys/types.h>

#include <string>

#include "base/file_descriptor.hpp"

namespace densefold::detail::remote {

/// A socket file that only its user can open, and that is removed when this object is destroyed.
class listener {
 public:
  /// Replaces a socket that nobody listens on. Throws `io_error` if anything else is there.
  explicit listener(std::string path);
  listener(const listener&) = delete;
  listener& operator=(const listener&) = delete;
  ~listener();

  const file_descriptor& socket() const { return socket_; }

 private:
  void remove_if_stale() const;

  std::string path_;
  file_descriptor socket_;
  ino_t inode_ = 0;
};

}  // namespace densefold::detail::remote
