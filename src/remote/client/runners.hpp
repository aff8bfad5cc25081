#pragma once

// Finding and starting runners: programs that serve a backend to the process that starts them.

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_descriptor.hpp"

namespace densefold::detail::remote {

using runner_version = std::array<std::uint64_t, 3>;

/// From one to three numbers with dots between; those left out are 0.
std::optional<runner_version> parse_version(std::string_view text);

/// Conditions with commas between, all of which must hold. docs/remote.md lists them.
class version_range {
 public:
  /// Throws `argument_error`.
  explicit version_range(std::string_view text);

  bool contains(const runner_version& version) const { return version >= low_ && version < high_; }

 private:
  bool narrow(std::string_view condition);

  runner_version low_{};
  runner_version high_{UINT64_MAX};
};

/// A runner.toml as it is written. A key that is absent, or of another type, is unset.
struct manifest {
  std::optional<std::string> name;
  std::optional<std::string> version;
  std::optional<std::int64_t> interface_version;
  std::optional<std::string> platform;
  std::optional<std::string> path;
  std::optional<std::string> backend;
};

/// Throws `data_error` if the file cannot be read, or is not TOML. It is in manifest.cpp, or
/// without toml++ in no_manifest.cpp.
manifest read_manifest(const std::filesystem::path& file);

struct runner {
  std::string name{};
  runner_version version{};
  std::filesystem::path program{};
  std::string backend{};           ///< What the program is asked to serve.
  std::filesystem::path source{};  ///< Its manifest. Empty for one of the densefold command's own.
  std::string rejection{};         ///< Why it cannot be used, or empty.
};

/// The highest version that matches "NAME" or "NAME@RANGE". Throws `argument_error` if that is
/// badly written, and `backend_error`, with every reason, if none matches.
runner choose_runner(std::string_view wanted);

/// A runner as a child process. It ends with this object, or with this process.
class runner_process {
 public:
  /// Throws `backend_error` if it cannot be started.
  explicit runner_process(const runner& chosen);
  runner_process(const runner_process&) = delete;
  runner_process& operator=(const runner_process&) = delete;
  ~runner_process();

  /// Our end of its connection. Once the runner is dead, a read gives end of file.
  file_descriptor take_socket() { return std::move(socket_); }

  /// Waits for the runner to end, and says how, as in "was killed by signal 11". One that has not
  /// ended after two seconds is killed.
  std::string how_it_ended();

 private:
  struct monitor;

  file_descriptor socket_;
  file_descriptor watched_;  ///< The monitor's own copy of `socket_`.
  pid_t owner_ = getpid();
  std::unique_ptr<monitor> monitor_;
};

}  // namespace densefold::detail::remote
