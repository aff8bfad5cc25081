#include "remote/unix_socket.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cerrno>
#include <chrono>
#include <filesystem>
#include <thread>

#include "base/errors.hpp"

namespace densefold::detail::remote {
namespace {

/// Calls `bind` or `connect`, and returns its `errno`, or 0.
int at_path(decltype(::bind) call, const file_descriptor& socket, const std::string& path) {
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

int connect_at(const file_descriptor& socket, const std::string& path) {
  const auto call = [](int number, const sockaddr* address, socklen_t size) noexcept {
    return ::connect(number, address, size);
  };
  return at_path(call, socket, path);
}

file_descriptor new_socket(int flags) {
  file_descriptor made(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  if (!made.is_open()) fail<limit_error>("cannot make a socket: ", system_message(errno));
  return made;
}

/// Of two servers that start at once, one could otherwise take the other's new socket for stale.
/// Any program may hold this lock, so it is not waited for long.
file_descriptor lock_folder_of(const std::filesystem::path& path) {
  const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
  file_descriptor lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (int tries = 0; tries < 100; ++tries) {
    if (flock(lock.number(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return lock;
}

/// All zeros if there is no such file.
struct stat facts_of(const std::string& path) {
  struct stat facts{};
  lstat(path.c_str(), &facts);
  return facts;
}

}  // namespace

file_descriptor connect_to(const std::string& path) {
  file_descriptor socket = new_socket(0);
  const int code = connect_at(socket, path);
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

listener::listener(std::string path) : path_(std::move(path)), socket_(new_socket(SOCK_NONBLOCK)) {
  const file_descriptor lock = lock_folder_of(path_);
  int code = at_path(::bind, socket_, path_);
  if (code == EADDRINUSE) {
    remove_if_stale();
    code = at_path(::bind, socket_, path_);
  }
  // Nobody can connect before `listen`, and so before the mode is set.
  if (code == 0 &&
      (chmod(path_.c_str(), S_IRUSR | S_IWUSR) != 0 || listen(socket_.number(), SOMAXCONN) != 0)) {
    code = errno;
    unlink(path_.c_str());
  }
  if (code != 0) fail<io_error>("cannot listen at ", path_, ": ", system_message(code));
  inode_ = facts_of(path_).st_ino;
}

listener::~listener() {
  // Someone may have removed ours, and started another server.
  if (facts_of(path_).st_ino == inode_) unlink(path_.c_str());
}

void listener::remove_if_stale() const {
  if (!S_ISSOCK(facts_of(path_).st_mode)) {
    fail<io_error>(path_, " exists and is not a socket; choose another path");
  }
  const int code = connect_at(new_socket(SOCK_NONBLOCK), path_);
  if (code == 0 || code == EAGAIN) fail<io_error>("a server is already listening at ", path_);
  if (code == ECONNREFUSED) unlink(path_.c_str());
}

}  // namespace densefold::detail::remote
