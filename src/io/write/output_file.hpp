#pragma once

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>

// Exported for the command, but not public.
#pragma GCC visibility push(default)
namespace densefold::detail {

/// A file that appears whole, on `commit`, or not at all.
///
/// Until then it has no name, so that even a killed process leaves nothing. Where the file system
/// cannot do that, it has a hidden name, and this thread holds back Ctrl-C while that exists.
/// Pipes, devices and open descriptors such as /dev/stdout are written in place.
class output_file {
 public:
  /// `named` is what file systems without O_TMPFILE get in any case.
  enum class staging { unnamed, named };

  explicit output_file(const std::filesystem::path& path, staging preferred = staging::unnamed);
  output_file(const output_file&) = delete;
  output_file& operator=(const output_file&) = delete;
  ~output_file();

  void write(const void* data, std::size_t size);
  void write(std::string_view text) { write(text.data(), text.size()); }
  void commit();

  /// False for a pipe, and for a file that is being appended to.
  bool can_overwrite() const { return start_ >= 0; }
  /// Replaces the first bytes that were written.
  void overwrite_start(std::string_view text);

  const std::filesystem::path& path() const { return path_; }
  /// For another program to write to. It is open until `commit`.
  int descriptor() const { return descriptor_; }
  bool is_in_place() const { return target_.empty(); }
  /// Not for a file that is written in place. Bytes past the end are left as they are.
  void read_at(std::uint64_t offset, std::span<char> bytes);
  /// Not for a file that is written in place.
  void write_at(std::uint64_t offset, std::string_view bytes);

  /// For a long write, which Ctrl-C must be able to stop. It may then leave `temporary_path`.
  void allow_signals() { hold_.reset(); }
  const std::filesystem::path& temporary_path() const { return temporary_; }

 private:
  /// Blocks Ctrl-C and the other stop signals while it exists.
  class signal_hold {
   public:
    signal_hold();
    signal_hold(const signal_hold&) = delete;
    signal_hold& operator=(const signal_hold&) = delete;
    ~signal_hold();

   private:
    sigset_t before_{};
  };

  int open_staged(staging preferred);
  void choose_temporary_name();
  void require_usable() const;
  [[noreturn]] void fail_to_write(int code);

  std::filesystem::path path_;       ///< As the caller gave it.
  std::filesystem::path target_;     ///< What `commit` replaces. Empty when writing in place.
  std::filesystem::path temporary_;  ///< Empty while the file has no name.
  std::optional<signal_hold> hold_;
  int descriptor_ = -1;
  bool has_failed_ = false;
  std::int64_t start_ = -1;  ///< Where the writing began.
};

}  // namespace densefold::detail
#pragma GCC visibility pop
