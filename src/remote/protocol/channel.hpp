#pragma once

#include <sys/socket.h>

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/file_descriptor.hpp"
#include "remote/protocol/frame.hpp"

namespace densefold::detail::remote {

/// A Unix stream socket. `flags` are as for `socket`, such as SOCK_NONBLOCK.
file_descriptor new_socket(int flags);

using socket_call = int (*)(int socket, const sockaddr* address, socklen_t size);

/// Calls `bind` or `connect` with that path, and returns its `errno`, or 0.
int at_path(socket_call call, const file_descriptor& socket, const std::string& path);

/// Throws `backend_error` if no server listens there, or one of another user does.
file_descriptor connect_to(const std::string& path);

/// Throws `backend_error` unless the process at the other end runs as our own user.
void require_same_user(const file_descriptor& socket);

using timeout = std::chrono::milliseconds;
inline constexpr timeout no_timeout{-1};

/// Frames and descriptors, over a connected stream socket. Usually each takes one system call.
class channel {
 public:
  /// `mid_frame` is how long the peer may stall once a frame is under way.
  channel(file_descriptor socket, timeout mid_frame);

  /// Whether the peer has closed its socket.
  bool has_hung_up() const;
  /// Waits until there is something to receive or the peer has closed. False on a timeout.
  bool wait_readable(timeout limit) const;

  /// False if the peer has gone, or stalls.
  bool send(std::span<const std::byte> bytes, std::span<const int> descriptors = {});

  /// The next frame, valid until the next call; or none, if the peer has gone. Throws
  /// `protocol_error` for one that is wrong, cut short or late.
  std::optional<frame> receive(timeout until_start = no_timeout);

  /// The descriptors that came with the last frame, until they are cleared or the next is received.
  std::vector<file_descriptor>& descriptors() { return descriptors_; }

  const file_descriptor& socket() const { return socket_; }

 private:
  bool wait_for(short event, timeout limit) const;
  /// Returns the number of bytes, which is 0 at the end.
  std::size_t receive_some(std::span<std::byte> room);

  file_descriptor socket_;
  timeout mid_frame_;
  std::vector<std::byte> received_;
  std::vector<file_descriptor> descriptors_;
};

}  // namespace densefold::detail::remote
