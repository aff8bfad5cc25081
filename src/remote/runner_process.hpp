#pragma once

#include <memory>
#include <string>

#include "base/file_descriptor.hpp"
#include "remote/runners.hpp"

namespace densefold::detail::remote {

/// A runner as a child process. It ends with this object, or with this process.
class runner_process {
 public:
  /// Throws `backend_error` if it cannot be started.
  explicit runner_process(const runner& chosen);
  runner_process(const runner_process&) = delete;
  runner_process& operator=(const runner_process&) = delete;
  ~runner_process();

  /// Our end of its connection. Reading it finds the end once the runner is dead.
  descriptor take_socket() { return std::move(socket_); }

  /// Waits for the runner to end, and says how, as in "was killed by signal 11". Kills it after 2
  /// s.
  std::string how_it_ended();

 private:
  struct monitor;

  descriptor socket_;
  descriptor watched_;  ///< The monitor's own copy of `socket_`.
  pid_t owner_ = getpid();
  std::unique_ptr<monitor> monitor_;
};

}  // namespace densefold::detail::remote
