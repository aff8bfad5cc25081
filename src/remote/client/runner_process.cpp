#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <future>
#include <thread>

#include "base/errors.hpp"
#include "remote/client/runners.hpp"

namespace densefold::detail::remote {
namespace {

constexpr int runner_socket = 3;

#ifdef SYS_close_range
constexpr long close_range_call = SYS_close_range;
#else
// A wheel is built with headers from before Linux 5.9, but mostly runs on a later one.
constexpr long close_range_call = 436;
#endif

/// Runs in the parent's memory, and so makes only system calls. Returns if one has failed.
void become_runner(const char* const* arguments, int socket, pid_t parent) {
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) return;
  // Ctrl-C is for the parent, which may well go on.
  setpgid(0, 0);
  if (socket == runner_socket ? fcntl(socket, F_SETFD, 0) < 0 : dup2(socket, runner_socket) < 0) {
    return;
  }
  // Keep the runner away from the parent's standard input and output.
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  syscall(close_range_call, runner_socket + 1, ~0U, 0);
  for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  execv(arguments[0], const_cast<char* const*>(arguments));
}

/// posix_spawn cannot ask for a signal at the parent's death, and fork copies the page tables.
pid_t spawn(const runner& chosen, int socket) {
  const std::array<const char*, 7> arguments{
      chosen.program.c_str(), "serve", "--fd", "3", "--backend", chosen.backend.c_str(), nullptr};
  const pid_t parent = getpid();
  volatile int code = 0;
  // NOLINTBEGIN(clang-analyzer-*fork,bugprone-unsafe-functions)
  const pid_t child = vfork();
  if (child == 0) {
    become_runner(arguments.data(), socket, parent);
    code = errno;
    _exit(127);
  }
  // NOLINTEND(clang-analyzer-*fork,bugprone-unsafe-functions)
  if (child < 0) code = errno;
  if (code == 0) return child;
  if (child > 0) waitpid(child, nullptr, 0);
  fail<backend_error>("cannot start ", chosen.program.native(), ": ", system_message(code));
}

/// Blocks, and leaves the child a zombie, so that its id cannot pass to another process.
std::string wait_for_end(pid_t child) {
  siginfo_t end{};
  while (waitid(P_PID, child, &end, WEXITED | WNOWAIT) != 0) {
    if (errno != EINTR) return "has ended";  // The program reaps its children itself.
  }
  return concat(end.si_code == CLD_EXITED ? "exited with status " : "was killed by signal ",
                end.si_status);
}

}  // namespace

/// The kernel signals a child when the *thread* that started it ends. So that thread is our own,
/// and lasts as long as the child.
struct runner_process::monitor {
  pid_t child = 0;
  std::promise<pid_t> started;
  std::promise<std::string> ended;
  std::shared_future<std::string> end = ended.get_future();
  std::jthread thread;

  void run(const runner& chosen, int their_socket, int our_socket) {
    // No handler of the parent's may run in the child.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    pid_t spawned = 0;
    try {
      spawned = spawn(chosen, their_socket);
    } catch (...) {
      return started.set_exception(std::current_exception());
    }
    started.set_value(spawned);
    ended.set_value(wait_for_end(spawned));
    // The runner's own children may hold its end open.
    shutdown(our_socket, SHUT_RDWR);
  }
};

runner_process::runner_process(const runner& chosen) : monitor_(std::make_unique<monitor>()) {
  std::array<int, 2> ends{-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  socket_ = file_descriptor(ends[0]);
  const file_descriptor theirs(ends[1]);
  if (theirs.is_open()) watched_ = file_descriptor(fcntl(ends[0], F_DUPFD_CLOEXEC, 0));
  if (!watched_.is_open()) fail<limit_error>("cannot make a socket: ", system_message(errno));

  std::future<pid_t> started = monitor_->started.get_future();
  monitor_->thread =
      std::jthread(&monitor::run, monitor_.get(), chosen, theirs.number(), watched_.number());
  monitor_->child = started.get();
}

runner_process::~runner_process() {
  // A forked child has neither the thread nor the runner.
  if (getpid() != owner_) {
    std::ignore = monitor_.release();
    return;
  }
  shutdown(watched_.number(), SHUT_RDWR);
  how_it_ended();
  waitpid(monitor_->child, nullptr, WNOHANG);
}

std::string runner_process::how_it_ended() {
  if (monitor_->end.wait_for(std::chrono::seconds(2)) == std::future_status::ready) {
    return monitor_->end.get();
  }
  kill(monitor_->child, SIGKILL);
  monitor_->end.wait();
  return "closed its connection";
}

}  // namespace densefold::detail::remote
