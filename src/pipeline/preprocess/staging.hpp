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

  /// False while another process, or thread, has it.
  bool try_lock();
  /// Removes what a process that died has left, if it can.
  void clear_leftovers() noexcept;
  /// Whether another has it, or was killed while it had.
  bool is_there() const { return exists(shared_); }
  /// Stands for the recording's folder. Once locked.
  const std::filesystem::path& folder() const { return folder_; }

  /// Moves it into place. If the recording's folder is there already, then each of these folders in
  /// it replaces its namesake, in turn; an empty path is the recording's folder itself.
  void publish(std::span<const std::filesystem::path> parts);

  /// A message that names a staged file, with the path that the file would have had.
  message in_final_names(const message& said) const;

 private:
  std::filesystem::path target_;
  std::filesystem::path shared_;  ///< By all who want this target.
  std::filesystem::path folder_;
  std::vector<std::filesystem::path> replaced_;
  int lock_ = -1;
};

/// Makes the folder if there are any.
void write_files(const std::filesystem::path& folder, const small_files& files);

/// Throws `io_error` if replacing the folder would remove anything but results.
void require_only_own_files(const std::filesystem::path& folder);

}  // namespace densefold::preprocess
