#include "remote/protocol/channel.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstring>

#include "base/errors.hpp"

namespace densefold::detail::remote {

int at_path(socket_call call, const file_descriptor& socket, const std::string& path) {
  sockaddr_un address{AF_UNIX, {}};
  if (path.empty() || path.size() >= sizeof address.sun_path || path.find('\0') != path.npos) {
    fail<argument_error>("the socket's path \"", path, "\" has ", path.size(),
                         " bytes; expected 1 to ", sizeof address.sun_path - 1, ", none of them 0");
  }
  path.copy(address.sun_path, path.size());
  while (call(socket.number(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    if (errno != EINTR) return errno;
  }
  return 0;
}

file_descriptor new_socket(int flags) {
  file_descriptor made(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  if (!made.is_open()) fail<limit_error>("cannot make a socket: ", system_message(errno));
  return made;
}

file_descriptor connect_to(const std::string& path) {
  file_descriptor socket = new_socket(0);
  const int code = at_path(::connect, socket, path);
  if (code == ENOENT || code == ECONNREFUSED) {
    fail<backend_error>("no server is listening at ", path,
                        "; start one with: densefold serve --socket ", path);
  }
  if (code != 0) fail<backend_error>("cannot connect to ", path, ": ", system_message(code));
  require_same_user(socket);
  return socket;
}

void require_same_user(const file_descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.number(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    fail<backend_error>("cannot tell who is at the socket's other end: ", system_message(errno));
  }
  if (peer.uid != geteuid()) {
    fail<backend_error>("a server and its clients must be of one user, but these are of ", peer.uid,
                        " and ", geteuid());
  }
}

namespace {

/// One piece of bytes, with room for descriptors beside it.
struct socket_message {
  socket_message(const void* data, std::size_t size) : piece{const_cast<void*>(data), size} {
    header.msg_iov = &piece;
    header.msg_iovlen = 1;
  }
  socket_message(const socket_message&) = delete;
  socket_message& operator=(const socket_message&) = delete;

  void make_room_for(std::size_t num_descriptors) {
    header.msg_control = control.data();
    header.msg_controllen = CMSG_SPACE(num_descriptors * sizeof(int));
  }

  void attach(std::span<const int> descriptors) {
    make_room_for(descriptors.size());
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    *rights = {CMSG_LEN(descriptors.size_bytes()), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  }

  void detach(std::vector<file_descriptor>& descriptors) {
    const cmsghdr* rights = CMSG_FIRSTHDR(&header);
    if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) return;
    for (std::size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(rights) + at, sizeof number);
      descriptors.emplace_back(number);
    }
  }

  iovec piece;
  msghdr header{};
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(max_regions * sizeof(int))> control{};
};

}  // namespace

channel::channel(file_descriptor socket, timeout mid_frame)
    : socket_(std::move(socket)), mid_frame_(mid_frame), received_(3 * max_inline_bytes) {}

bool channel::wait_for(short event, timeout limit) const {
  using clock = std::chrono::steady_clock;
  const clock::time_point deadline = clock::now() + limit;
  pollfd watched{socket_.number(), event, 0};
  for (;;) {
    const int num_ready = poll(&watched, 1, static_cast<int>(limit.count()));
    if (num_ready >= 0 || errno != EINTR) return num_ready > 0;
    if (limit == no_timeout) continue;
    limit = std::max(std::chrono::ceil<timeout>(deadline - clock::now()), timeout{0});
  }
}

bool channel::has_hung_up() const { return wait_for(0, timeout{0}); }

bool channel::wait_readable(timeout limit) const { return wait_for(POLLIN, limit); }

bool channel::send(std::span<const std::byte> bytes, std::span<const int> descriptors) {
  while (!bytes.empty()) {
    socket_message message(bytes.data(), bytes.size());
    if (!descriptors.empty()) message.attach(descriptors);
    const ssize_t sent = sendmsg(socket_.number(), &message.header, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent >= 0) {
      bytes = bytes.subspan(sent);
      descriptors = {};
    } else if (errno != EAGAIN || !wait_for(POLLOUT, mid_frame_)) {
      return false;
    }
  }
  return true;
}

std::size_t channel::receive_some(std::span<std::byte> room) {
  socket_message message(room.data(), room.size());
  message.make_room_for(max_regions);
  ssize_t size = 0;
  do {
    size = recvmsg(socket_.number(), &message.header, MSG_CMSG_CLOEXEC);
  } while (size < 0 && errno == EINTR);
  if (size <= 0) return 0;
  message.detach(descriptors_);
  if ((message.header.msg_flags & MSG_CTRUNC) != 0 || descriptors_.size() > max_regions) {
    fail<protocol_error>("a frame came with more descriptors than could be taken");
  }
  return size;
}

std::optional<frame> channel::receive(timeout until_start) {
  descriptors_.clear();
  std::size_t size = 0;
  std::size_t whole_size = sizeof(frame_header);
  while (size < whole_size) {
    const timeout limit = size == 0 ? until_start : mid_frame_;
    if (limit != no_timeout && !wait_for(POLLIN, limit)) {
      fail<protocol_error>(size == 0 ? "no frame came" : "a frame stalled", " for ", limit.count(),
                           " ms");
    }
    if (received_.size() < whole_size) received_.resize(whole_size);
    const std::size_t more = receive_some(std::span(received_).subspan(size));
    if (more == 0 && size == 0) return std::nullopt;
    if (more == 0) fail<protocol_error>("a frame was cut short after ", size, " bytes");
    size += more;
    whole_size = frame_size({received_.data(), size});
  }
  if (size > whole_size) fail<protocol_error>("a frame came before the last one was answered");
  return frame_in({received_.data(), size});
}

}  // namespace densefold::detail::remote
