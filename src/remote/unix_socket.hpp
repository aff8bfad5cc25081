#pragma once

#include <sys/socket.h>

#include <string>

#include "base/file_descriptor.hpp"

namespace densefold::detail::remote {

/// A Unix stream socket. `flags` are as for `socket`, such as SOCK_NONBLOCK.
descriptor new_socket(int flags);

using socket_call = int (*)(int socket, const sockaddr* address, socklen_t size);

/// Calls `bind` or `connect` with that path, and returns its `errno`, or 0.
int at_path(socket_call call, const descriptor& socket, const std::string& path);

/// Throws `backend_error` if no server listens there, or one of another user does.
descriptor connect_to(const std::string& path);

/// Throws `backend_error` unless the process at the other end is of our own user.
void require_same_user(const descriptor& socket);

}  // namespace densefold::detail::remote
