#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_descriptor.hpp"
#include "io/read/folders.hpp"

namespace densefold::detail {

/// Identifies a file and its state, in order to detect that it was replaced or changed.
struct file_stamp {
  bool operator==(const file_stamp&) const = default;
  /// Whether it was written since, other than by appending.
  bool overwrites(const file_stamp& earlier) const {
    return written != earlier.written && size_bytes <= earlier.size_bytes;
  }

  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int64_t size_bytes = 0;
  // In seconds and nanoseconds. They are mtime and ctime: a program can set only the first back.
  std::array<std::int64_t, 2> written{};
  std::array<std::int64_t, 2> touched{};
};

/// A file or pipe, read from start to end, a block at a time. It is read and not mapped, because
/// truncating a mapped file kills its reader with SIGBUS.
class input_file {
 public:
  static constexpr std::size_t block_bytes = std::size_t{128} << 10;

  /// A folder that is one recording has the bytes of its first part, and the size of them all.
  explicit input_file(const std::filesystem::path& path);

  struct supplied {
    std::size_t size = 0;  ///< 0 only at the end.
    bool is_cut = false;   ///< Whether that end came too soon.
  };
  /// Fills some of the room with the next bytes.
  using byte_supply = std::function<supplied(std::span<char> room)>;
  /// A part of another file, such as a member of an archive. It counts as a pipe. `path` is what it
  /// would be called on its own.
  input_file(std::string name, byte_supply supply, std::filesystem::path path = {});

  input_file(const input_file&) = delete;
  input_file& operator=(const input_file&) = delete;
  ~input_file() = default;

  /// The next bytes: at least `wanted` of them, unless the file ends sooner. They are valid until
  /// the next `peek`.
  std::string_view peek(std::size_t wanted = block_bytes);
  /// Moves past bytes that `peek` has shown.
  void consume(std::size_t size) {
    if (pipe_start_) pipe_start_->append(buffer_.get() + begin_, size);
    begin_ += size;
    position_bytes_ += size;
  }
  /// Moves past `size` bytes, or as many as there are, and returns their number.
  std::uint64_t skip(std::uint64_t size);
  /// Fills `bytes` from `offset` on, as far as the file goes, and returns the number of bytes. The
  /// position does not change. Not for a pipe.
  std::size_t read_at(std::uint64_t offset, std::span<char> bytes) const;
  /// Not for a pipe.
  void seek(std::uint64_t offset);
  /// For a source that reads by offset, or through other files: moves the position to that share of
  /// the size.
  void show_progress(std::uint64_t done, std::uint64_t all);
  /// Goes back to the first byte. Throws `io_error` for a pipe.
  void rewind();
  /// Copies a pipe to an unnamed temporary file, and goes to the first byte of that.
  void copy_to_file();
  /// Stops keeping a pipe's consumed bytes, which `copy_to_file` needs. Until then they are kept.
  void forget_start() { pipe_start_.reset(); }

  /// For messages.
  const std::string& name() const { return name_; }
  const std::filesystem::path& path() const { return path_; }
  // The `folder_listing` when it was opened. Both are empty unless this is a folder.
  const std::vector<std::filesystem::path>& parts() const { return folder_.parts; }
  const std::vector<std::string>& missing_parts() const { return folder_.missing; }
  file_stamp stamp() const;
  /// How many bytes were consumed.
  std::uint64_t position_bytes() const { return position_bytes_; }
  /// Unset for a pipe.
  std::optional<std::uint64_t> size_bytes() const { return size_bytes_; }
  /// Whether it has ended short of the size that it had when it was opened.
  bool has_shrunk() const {
    return has_ended_ && parts().empty() &&
           position_bytes_ + (end_ - begin_) < size_bytes_.value_or(0);
  }
  /// Whether its supply has ended too soon.
  bool is_cut() const { return is_cut_; }

 private:
  struct freer {
    void operator()(char* bytes) const { std::free(bytes); }
  };

  ssize_t read_next(std::span<char> room);
  void move_to_front(std::size_t room);
  [[noreturn]] void fail_to_read(int code) const;

  std::string name_;
  std::filesystem::path path_;
  folder_listing folder_;
  file_descriptor descriptor_;
  byte_supply supply_;  ///< If there is no descriptor.
  std::optional<std::uint64_t> size_bytes_;
  std::uint64_t position_bytes_ = 0;
  std::optional<std::string> pipe_start_;  ///< The consumed bytes, until `forget_start`.
  std::unique_ptr<char, freer> buffer_;
  std::size_t capacity_ = 0;  ///< The buffer has a cache line more.
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  bool has_ended_ = false;
  bool is_cut_ = false;
};

}  // namespace densefold::detail
