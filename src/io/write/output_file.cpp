#include "io/write/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <random>
#include <utility>

#include "base/cancellation.hpp"
#include "base/errors.hpp"
#include "base/file_descriptor.hpp"
#include "densefold/error.hpp"

namespace densefold::detail {
namespace {

namespace fs = std::filesystem;

constexpr const char* descriptor_folder = "/proc/self/fd";
constexpr int max_links = 40;
constexpr mode_t new_file_mode = 0666;

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

/// The number of the open descriptor that `path` stands for, as /proc/self/fd/1 does.
std::optional<int> descriptor_named_by(const fs::path& path) {
  std::error_code ignored;
  if (!fs::equivalent(folder_of(path), descriptor_folder, ignored)) return std::nullopt;
  const std::string name = path.filename();
  int number = -1;
  std::from_chars(name.data(), name.data() + name.size(), number);
  return number;
}

/// Unlike `canonical`, this follows a link to a file that does not exist yet, and stops at a
/// descriptor.
fs::path follow_links(fs::path path) {
  for (int i = 0; i < max_links && !descriptor_named_by(path); ++i) {
    std::error_code not_a_link;
    const fs::path next = fs::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = folder_of(path) / next;
  }
  return path;
}

}  // namespace

output_file::signal_hold::signal_hold() : before_(block_stop_signals()) {}

output_file::signal_hold::~signal_hold() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

output_file::output_file(const fs::path& path, staging preferred) : path_(path) {
  const fs::path target = follow_links(path);
  struct stat existing{};
  const bool exists = ::stat(target.c_str(), &existing) == 0;
  if (!exists && errno != ENOENT) fail_to_write(errno);

  if (const std::optional<int> open = descriptor_named_by(target)) {
    descriptor_ = ::fcntl(*open, F_DUPFD_CLOEXEC, 0);
  } else if (exists && !S_ISREG(existing.st_mode)) {
    descriptor_ = ::open(target.c_str(), O_WRONLY | O_CLOEXEC);
  } else if (!exists || ::access(target.c_str(), W_OK) == 0) {
    target_ = target;
    descriptor_ = open_staged(preferred);
    // Some file systems have no permissions to keep, which is no reason to fail.
    if (exists && descriptor_ >= 0) ::fchmod(descriptor_, existing.st_mode & ACCESSPERMS);
  }
  if (descriptor_ < 0) fail_to_write(errno);
  if ((::fcntl(descriptor_, F_GETFL) & O_APPEND) == 0) start_ = ::lseek(descriptor_, 0, SEEK_CUR);
}

output_file::~output_file() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void output_file::write(const void* data, std::size_t size) {
  require_usable();
  if (!write_all(descriptor_, {static_cast<const char*>(data), size})) fail_to_write(errno);
}

void output_file::overwrite_start(std::string_view text) {
  require_usable();
  const off_t end = ::lseek(descriptor_, 0, SEEK_CUR);
  if (end < 0 || ::lseek(descriptor_, start_, SEEK_SET) < 0) fail_to_write(errno);
  write(text);
  if (::lseek(descriptor_, end, SEEK_SET) < 0) fail_to_write(errno);
}

void output_file::read_at(std::uint64_t offset, std::span<char> bytes) {
  require_usable();
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t size = ::pread(descriptor_, &bytes[done], bytes.size() - done, offset + done);
    if (size < 0 && errno != EINTR) fail_to_write(errno);
    if (size == 0) break;
    if (size > 0) done += size;
  }
}

void output_file::write_at(std::uint64_t offset, std::string_view bytes) {
  require_usable();
  if (::lseek(descriptor_, offset, SEEK_SET) < 0) fail_to_write(errno);
  write(bytes);
}

void output_file::commit() {
  require_usable();
  const bool is_staged = !target_.empty();
  if (is_staged && temporary_.empty()) {
    // A link cannot replace a file; a rename can.
    choose_temporary_name();
    const std::string self = concat(descriptor_folder, "/", descriptor_);
    if (::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      fail_to_write(errno);
    }
  }
  // A network file system reports a full disk as late as this.
  if (::close(std::exchange(descriptor_, -1)) != 0) fail_to_write(errno);
  if (is_staged && ::rename(temporary_.c_str(), target_.c_str()) != 0) fail_to_write(errno);
  temporary_.clear();
  hold_.reset();
}

int output_file::open_staged(staging preferred) {
  // An unnamed file can later be given a name only through /proc.
  if (preferred == staging::unnamed && ::access(descriptor_folder, X_OK) == 0) {
    const int unnamed =
        ::open(folder_of(target_).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, new_file_mode);
    if (unnamed >= 0) return unnamed;
  }
  choose_temporary_name();
  return ::open(temporary_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, new_file_mode);
}

void output_file::choose_temporary_name() {
  std::random_device random;
  hold_.emplace();
  temporary_ = folder_of(target_) / concat(".densefold-", random(), "-", random(), ".part");
}

void output_file::require_usable() const {
  if (!has_failed_ && descriptor_ >= 0) return;
  fail<io_error>("cannot write ", path_.string(), ": ",
                 has_failed_ ? "an earlier write failed" : "it is already complete");
}

void output_file::fail_to_write(int code) {
  has_failed_ = true;
  fail<io_error>("cannot write ", path_.string(), ": ", system_message(code));
}

}  // namespace densefold::detail
