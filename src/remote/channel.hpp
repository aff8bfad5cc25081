#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <vector>

#include "base/file_descriptor.hpp"
#include "remote/frame.hpp"

namespace densefold::detail::remote {

using patience = std::chrono::milliseconds;
inline constexpr patience forever{-1};

/// Frames and descriptors, over a connected stream socket. Usually each takes one system call.
class channel {
 public:
  /// `mid_frame` is how long the peer may stall once a frame is under way.
  channel(file_descriptor socket, patience mid_frame);

  /// Whether the peer has closed its socket.
  bool has_hung_up() const;
  /// Waits for something to receive, or for the end.
  bool has_news(patience limit) const;

  /// False if the peer has gone, or stalls.
  bool send(std::span<const std::byte> bytes, std::span<const int> descriptors = {});

  /// The next frame, valid until the next call; or none, if the peer has gone. Throws
  /// `protocol_error` for one that is wrong, cut short or late.
  std::optional<frame> receive(patience until_start = forever);

  /// Those that came with the last frame, until they are cleared or the next is received.
  std::vector<file_descriptor>& descriptors() { return descriptors_; }

  const file_descriptor& socket() const { return socket_; }

 private:
  bool wait_for(short event, patience limit) const;
  /// Returns the number of bytes, which is 0 at the end.
  std::size_t receive_some(std::span<std::byte> room);

  file_descriptor socket_;
  patience mid_frame_;
  std::vector<std::byte> received_;
  std::vector<file_descriptor> descriptors_;
};

}  // namespace densefold::detail::remote
