#pragma once

#include <sys/types.h>

#include <string>

#include "base/file_descriptor.hpp"

namespace densefold::detail::remote {

/// Throws `backend_error` if no server listens there, or one of another user does.
file_descriptor connect_to(const std::string& path);

/// Throws `backend_error` unless the process at the other end is of our own user.
void require_same_user(const file_descriptor& socket);

/// A socket file that only its user can open, and that goes with this object.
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
