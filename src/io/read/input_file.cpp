#include "io/read/input_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/errors.hpp"
#include "base/host_memory.hpp"
#include "densefold/error.hpp"

namespace densefold::detail {

namespace {

file_descriptor open_to_read(const std::filesystem::path& path) {
  int descriptor = -1;
  do {
    descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  } while (descriptor < 0 && errno == EINTR);
  return file_descriptor(descriptor);
}

file_stamp stamp_of(const struct stat& status) {
  return {status.st_dev,
          status.st_ino,
          status.st_size,
          {status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
          {status.st_ctim.tv_sec, status.st_ctim.tv_nsec}};
}

/// The sum of their sizes, and the latest of their times.
file_stamp stamp_of_all(std::span<const std::filesystem::path> parts) {
  file_stamp all;
  for (const std::filesystem::path& part : parts) {
    struct stat status{};
    if (::stat(part.c_str(), &status) != 0) {
      fail<io_error>("cannot read ", part.string(), ": ", system_message(errno));
    }
    const file_stamp one = stamp_of(status);
    all = {one.device, one.inode, all.size_bytes + one.size_bytes,
           std::max(all.written, one.written), std::max(all.touched, one.touched)};
  }
  return all;
}

}  // namespace

input_file::input_file(const std::filesystem::path& path)
    : name_(path.string()), path_(path), descriptor_(open_to_read(path)) {
  // Some parents give their child a socket for its input, and a socket cannot be opened by name.
  if (!descriptor_.is_open() && errno == ENXIO && path == "/dev/stdin") {
    descriptor_ = file_descriptor(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
  }
  struct stat status{};
  if (!descriptor_.is_open() || ::fstat(descriptor_.number(), &status) != 0) fail_to_read(errno);
  if (S_ISREG(status.st_mode)) size_bytes_ = status.st_size;
  if (S_ISDIR(status.st_mode)) {
    folder_ = list_recording_folder(path);
    if (parts().empty()) fail<io_error>(name_, " is a folder; name a recording inside it");
    size_bytes_ = stamp_of_all(parts()).size_bytes;
    descriptor_ = open_to_read(parts()[0]);
    if (!descriptor_.is_open()) fail_to_read(errno);
  }
  if (!size_bytes_) pipe_start_.emplace();
}

input_file::input_file(std::string name, byte_supply supply, std::filesystem::path path)
    : name_(std::move(name)),
      path_(std::move(path)),
      supply_(std::move(supply)),
      pipe_start_(std::in_place) {}

std::string_view input_file::peek(std::size_t wanted) {
  while (end_ - begin_ < wanted && !has_ended_) {
    // The buffer grows as the bytes come, so that asking for too many costs nothing.
    const std::size_t room =
        std::max(block_bytes, std::min(wanted, std::max(capacity_, 2 * (end_ - begin_))));
    if (begin_ + room > capacity_ || begin_ == end_) move_to_front(room);
    const std::span<char> free(buffer_.get() + end_, begin_ + room - end_);
    const ssize_t size = read_next(free);
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) fail_to_read(errno);
    end_ += size;
    has_ended_ = size == 0;
  }
  return {buffer_.get() + begin_, end_ - begin_};
}

/// A file is read by offset, since its descriptor's position is shared with every forked child.
ssize_t input_file::read_next(std::span<char> room) {
  if (size_bytes_) {
    return ::pread(descriptor_.number(), room.data(), room.size(),
                   position_bytes_ + (end_ - begin_));
  }
  if (descriptor_.is_open()) return ::read(descriptor_.number(), room.data(), room.size());
  const auto [size, is_cut] = supply_(room);
  is_cut_ = is_cut;
  return static_cast<ssize_t>(size);
}

/// Moves the unconsumed bytes to the front of a buffer of at least `room` bytes. They keep the
/// offset within a cache line that they have in the file, since the kernel copies fastest between
/// addresses that are aligned alike.
void input_file::move_to_front(std::size_t room) {
  const std::size_t front = position_bytes_ % cache_line_bytes;
  const std::size_t size = end_ - begin_;
  if (room > capacity_) {
    const std::size_t lines = room / cache_line_bytes + 2;
    decltype(buffer_) larger(
        static_cast<char*>(std::aligned_alloc(cache_line_bytes, lines * cache_line_bytes)));
    if (!larger) fail<limit_error>(name_, ": a block of ", room, " bytes does not fit in memory");
    std::copy_n(buffer_.get() + begin_, size, larger.get() + front);
    buffer_ = std::move(larger);
    capacity_ = room;
  } else if (front != begin_) {
    std::memmove(buffer_.get() + front, buffer_.get() + begin_, size);
  }
  begin_ = front;
  end_ = front + size;
}

std::uint64_t input_file::skip(std::uint64_t size) {
  std::uint64_t done = 0;
  while (done < size && !peek(1).empty()) {
    const std::size_t step = std::min<std::uint64_t>(size - done, end_ - begin_);
    consume(step);
    done += step;
  }
  return done;
}

std::size_t input_file::read_at(std::uint64_t offset, std::span<char> bytes) const {
  std::size_t done = 0;
  while (done < bytes.size()) {
    const ssize_t size =
        ::pread(descriptor_.number(), &bytes[done], bytes.size() - done, offset + done);
    if (size < 0 && errno != EINTR) fail_to_read(errno);
    if (size == 0) break;
    if (size > 0) done += size;
  }
  return done;
}

void input_file::seek(std::uint64_t offset) {
  position_bytes_ = offset;
  begin_ = end_ = 0;
  has_ended_ = false;
}

void input_file::show_progress(std::uint64_t done, std::uint64_t all) {
  const double share = done < all ? static_cast<double>(done) / static_cast<double>(all) : 1;
  seek(static_cast<std::uint64_t>(share * static_cast<double>(size_bytes_.value_or(0))));
}

void input_file::rewind() {
  if (!size_bytes_) fail<io_error>("cannot read ", name_, " a second time: it is not a file");
  seek(0);
}

void input_file::copy_to_file() {
  if (!pipe_start_) fail<io_error>("cannot go back in ", name_, ": it is a pipe, and partly read");
  const auto fail_to_copy = [&](const std::string& folder) {
    fail<io_error>("cannot keep a copy of ", name_, " in ", folder,
                   " for a second pass: ", system_message(errno), "; set TMPDIR, or name a file");
  };
  const char* const chosen = std::getenv("TMPDIR");
  const std::string folder = chosen != nullptr && *chosen != 0 ? chosen : "/tmp";
  std::string path = folder + "/densefold-XXXXXX";
  file_descriptor copy(::mkostemp(path.data(), O_CLOEXEC));
  if (!copy.is_open()) fail_to_copy(folder);
  ::unlink(path.c_str());

  const std::string start = std::move(*pipe_start_);
  forget_start();
  if (!write_all(copy.number(), start)) fail_to_copy(folder);
  for (std::string_view block = peek(); !block.empty(); block = peek()) {
    if (!write_all(copy.number(), block)) fail_to_copy(folder);
    consume(block.size());
  }
  descriptor_ = std::move(copy);
  size_bytes_ = position_bytes_;
  rewind();
}

file_stamp input_file::stamp() const {
  if (!parts().empty()) return stamp_of_all(parts());
  struct stat now{};
  if (::fstat(descriptor_.number(), &now) != 0) fail_to_read(errno);
  return stamp_of(now);
}

void input_file::fail_to_read(int code) const {
  fail<io_error>("cannot read ", name_, ": ", system_message(code));
}

}  // namespace densefold::detail
