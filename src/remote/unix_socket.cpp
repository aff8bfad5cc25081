#include "remote/unix_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <chrono>

#include "base/errors.hpp"

namespace densefold::detail::remote {

int at_path(socket_call call, const descriptor& socket, const std::string& path) {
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

descriptor new_socket(int flags) {
  descriptor made(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  if (!made.is_open()) fail<limit_error>("cannot make a socket: ", system_message(errno));
  return made;
}

descriptor connect_to(const std::string& path) {
  descriptor socket = new_socket(0);
  const int code = at_path(::connect, socket, path);
  if (code == ENOENT || code == ECONNREFUSED) {
    fail<backend_error>("no server is listening at ", path,
                        "; start one with: densefold serve --socket ", path);
  }
  if (code != 0) fail<backend_error>("cannot connect to ", path, ": ", system_message(code));
  require_same_user(socket);
  return socket;
}

void require_same_user(const descriptor& socket) {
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

}  // namespace densefold::detail::remote
