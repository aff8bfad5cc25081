#include "remote/server/listener.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <filesystem>
#include <thread>

#include "base/errors.hpp"
#include "remote/protocol/channel.hpp"

namespace densefold::detail::remote {
namespace {

/// Without this lock, one of two servers that start at once could remove the other's new socket as
/// stale. Any program may hold the lock, so the wait for it ends after a second.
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
struct stat stat_of(const std::string& path) {
  struct stat info{};
  lstat(path.c_str(), &info);
  return info;
}

}  // namespace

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
  inode_ = stat_of(path_).st_ino;
}

listener::~listener() {
  // Someone may have removed ours, and started another server.
  if (stat_of(path_).st_ino == inode_) unlink(path_.c_str());
}

void listener::remove_if_stale() const {
  if (!S_ISSOCK(stat_of(path_).st_mode)) {
    fail<io_error>(path_, " exists and is not a socket; choose another path");
  }
  const int code = at_path(::connect, new_socket(SOCK_NONBLOCK), path_);
  if (code == 0 || code == EAGAIN) fail<io_error>("a server is already listening at ", path_);
  if (code == ECONNREFUSED) unlink(path_.c_str());
}

}  // namespace densefold::detail::remote
