#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "remote/counting.hpp"

namespace densefold::test {

/// A fork that exits with what `main` returns, or 99 if it throws. Killed if it is not waited for.
class child_process {
 public:
  explicit child_process(const std::function<int()>& main) {
    if (id_ != 0) return;
    try {
      _exit(main());
    } catch (const std::exception& thrown) {
      dprintf(STDERR_FILENO, "%s\n", thrown.what());
      _exit(99);
    }
  }
  child_process(const child_process&) = delete;
  child_process& operator=(const child_process&) = delete;
  ~child_process() {
    if (id_ > 0) end_with(SIGKILL);
  }

  pid_t id() const { return id_; }

  /// Its exit status, or minus its signal.
  int wait() {
    int status = 0;
    waitpid(std::exchange(id_, 0), &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }
  int end_with(int signal) { return kill(id_, signal), wait(); }

 private:
  pid_t id_ = fork();
};

inline std::filesystem::path facts_about(pid_t id) { return "/proc/" + std::to_string(id); }

/// The word after `key` in its status, or nothing if it has gone.
inline std::string status_of(pid_t id, const std::string& key) {
  std::ifstream lines(facts_about(id) / "status");
  std::string word;
  while (lines >> word && word != key) continue;
  return lines >> word ? word : "";
}

inline bool is_dead(pid_t id) {
  const std::string state = status_of(id, "State:");
  return state.empty() || state == "Z";
}

inline std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children;
  for (const auto& each : std::filesystem::directory_iterator("/proc")) {
    const pid_t id = std::atoi(each.path().filename().c_str());
    if (id > 0 && status_of(id, "PPid:") == std::to_string(parent)) children.push_back(id);
  }
  return children;
}

/// Calls `then` once `call`, on another thread, is waiting for the reply of the process `peer`.
inline void interrupt(pid_t peer, const std::function<void()>& call,
                      const std::function<void()>& then) {
  kill(peer, SIGSTOP);
  eventually([&] { return status_of(peer, "State:") == "T"; });
  std::atomic<pid_t> caller = 0;
  const std::jthread calling([&] { caller = gettid(), call(); });
  int times_asleep = 0;
  eventually([&] {
    times_asleep = caller != 0 && status_of(caller, "State:") == "S" ? times_asleep + 1 : 0;
    return times_asleep > 5;
  });
  then();
}

}  // namespace densefold::test
