#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>

#include "pipeline/preprocess/task_run.hpp"

namespace densefold::preprocess {

/// Does a job's tasks in a forked process, so that a recording that crashes or stalls fails alone.
/// The next task then gets a new process.
class worker {
 public:
  /// The three arguments must outlive the worker.
  worker(const backend_source& backend, const job& whole, std::span<const task> tasks)
      : backend_(backend), job_(whole), tasks_(tasks), forks_(backend.survives_a_fork) {}
  worker(const worker&) = delete;
  worker& operator=(const worker&) = delete;
  ~worker() { stop(); }

  /// As `preprocess::attempt`, for one of the tasks.
  std::optional<outcome> attempt(const task& part, const progress_callback& on_progress);

 private:
  struct reply;

  void start();
  [[noreturn]] void serve(int socket) const;
  /// Unset if the child has died or stalled. It is then stopped, and `failure_` says what happened.
  std::optional<reply> next_reply(const std::function<void()>& while_waiting);
  /// Returns how the process ended, as `waitpid` tells.
  int stop();

  const backend_source& backend_;
  const job& job_;
  std::span<const task> tasks_;
  bool forks_;
  pid_t process_ = 0;
  int socket_ = -1;
  const task* unfinished_ = nullptr;
  message failure_;
};

}  // namespace densefold::preprocess
