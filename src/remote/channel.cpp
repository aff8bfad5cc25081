#include "remote/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/errors.hpp"

namespace densefold::detail::remote {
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

  void detach(std::vector<descriptor>& descriptors) {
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

channel::channel(descriptor socket, timeout mid_frame)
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
