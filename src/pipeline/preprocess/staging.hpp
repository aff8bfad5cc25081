#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "pipeline/preprocess/plan.hpp"

namespace densefold::preprocess {

/// A hidden place in the output folder, where one recording's results are put together, and a lock
/// that keeps other processes from doing the same. The lock dies with its process, and the next to
/// take it removes what that one left. A lock may hold only within one machine, so nothing is
/// removed that a living process could own.
class staging {
 public:
  explicit staging(const task& part);
  staging(const staging&) = delete;
  staging& operator=(const staging&) = delete;
  /// Removes whatever was not published.
  ~staging();

  /// Returns false while another process, or thread, holds the lock.
  bool try_lock();
  /// Removes what a process that died has left, if it can.
  void clear_leftovers() noexcept;
  /// Whether another process holds the lock, or was killed while it held it.
  bool is_there() const { return exists(shared_); }
  /// Where to write what will become the recording's folder. Valid once locked.
  const std::filesystem::path& folder() const { return folder_; }

  /// Renames `folder()` to the recording's folder. If that exists, each subfolder in `parts`
  /// replaces the one of the same name there, in turn. An empty path means the whole folder.
  void publish(std::span<const std::filesystem::path> parts);

  /// Rewrites a message that names a staged file, to give the file's final path.
  message in_final_names(const message& said) const;

 private:
  std::filesystem::path target_;
  std::filesystem::path shared_;  ///< Holds the lock and each process's folder for this target.
  std::filesystem::path folder_;
  std::vector<std::filesystem::path> replaced_;
  int lock_ = -1;
};

/// Writes the files into `folder`, which is created unless there are no files.
void write_files(const std::filesystem::path& folder, const small_files& files);

/// Throws `io_error` if replacing the folder would remove anything but results.
void require_only_own_files(const std::filesystem::path& folder);

}  // namespace densefold::preprocess
