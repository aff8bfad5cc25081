#include "pipeline/preprocess/worker.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstring>
#include <thread>
#include <utility>

#include "base/cancellation.hpp"
#include "base/errors.hpp"
#include "pipeline/preprocess/staging.hpp"

namespace densefold::preprocess {
namespace {

using namespace std::chrono_literals;

/// The parent sends a task's index. The child answers with `progress`, and last with another kind.
enum class reply_kind : std::uint8_t { progress, outcome, busy, no_backend };

struct reply_header {
  reply_kind kind;
  std::uint64_t done_bytes = 0;
  std::uint64_t num_events = 0;
  std::uint64_t outcome_bytes = 0;  ///< The size of the packed outcome that follows the header.
};

/// Both return false if the other end has gone.
/// @{
bool send_whole(int socket, const void* bytes, std::size_t size) {
  for (std::string_view rest(static_cast<const char*>(bytes), size); !rest.empty();) {
    const ssize_t sent = ::send(socket, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    rest.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  return true;
}

bool receive_whole(int socket, void* bytes, std::size_t size) {
  for (std::span rest(static_cast<char*>(bytes), size); !rest.empty();) {
    const ssize_t received = ::recv(socket, rest.data(), rest.size(), 0);
    if (received == 0 || (received < 0 && errno != EINTR)) return false;
    rest = rest.subspan(std::max<ssize_t>(received, 0));
  }
  return true;
}
/// @}

bool has_ended(pid_t process) {
  siginfo_t found{};
  return ::waitid(P_PID, process, &found, WEXITED | WNOHANG | WNOWAIT) != 0 || found.si_pid != 0;
}

void wait_briefly_for(pid_t process) {
  const auto deadline = std::chrono::steady_clock::now() + 400ms;
  while (!has_ended(process) && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(200us);
  }
}

}  // namespace

struct worker::reply : reply_header {
  std::string outcome{};
};

std::optional<outcome> worker::attempt(const task& part, const progress_callback& on_progress) {
  if (!forks_) return preprocess::attempt(backend_.open(), job_, part, on_progress);
  if (process_ == 0) start();
  unfinished_ = &part;
  const std::size_t number = &part - tasks_.data();
  send_whole(socket_, &number, sizeof number);

  io::progress latest;
  while (const std::optional<reply> next = next_reply([&] { on_progress(latest); })) {
    if (next->kind == reply_kind::progress) {
      latest = {.done_bytes = next->done_bytes, .num_events = next->num_events};
      on_progress(latest);
      continue;
    }
    unfinished_ = nullptr;
    if (next->kind == reply_kind::outcome) return unpack_outcome(next->outcome);
    if (next->kind == reply_kind::busy) return std::nullopt;
    // The child could not open the backend. Try in this process, so that the caller gets the error.
    stop();
    forks_ = false;
    return attempt(part, on_progress);
  }
  return outcome{part, status::failed, failure_};
}

void worker::start() {
  std::array<int, 2> ends{-1, -1};
  const pid_t parent = ::getpid();
  const bool has_sockets = ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0;
  const pid_t child = has_sockets ? ::fork() : -1;
  if (child == 0) {
    ::close(ends[0]);
    if (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || ::getppid() != parent) ::_exit(1);
    serve(ends[1]);
  }
  const int cause = errno;
  ::close(ends[1]);
  if (child < 0) {
    ::close(ends[0]);
    detail::fail<io_error>("cannot start a process: ", std::generic_category().message(cause));
  }
  process_ = child;
  socket_ = ends[0];
}

void worker::serve(int socket) const try {
  // The job decides when to stop, and then hangs up, so that the task can clear up after itself.
  for (const int signal : detail::stop_signals) std::signal(signal, SIG_IGN);
  const auto send_reply = [socket](reply_header header, const std::string& outcome = {}) {
    header.outcome_bytes = outcome.size();
    if (!send_whole(socket, &header, sizeof header) ||
        !send_whole(socket, outcome.data(), outcome.size())) {
      throw cancelled_error("the job has ended");
    }
  };
  auto sent_at = std::chrono::steady_clock::now();
  io::progress latest;
  const auto on_progress = [&](const io::progress& within) {
    latest = within;
    const auto now = std::chrono::steady_clock::now();
    if (now - sent_at < 20ms) return;
    sent_at = now;
    send_reply({reply_kind::progress, within.done_bytes, within.num_events});
  };

  // A window that takes long to compute has not stalled.
  const detail::cancel_scope while_computing([&] { on_progress(latest); });

  context* ctx = nullptr;
  try {
    ctx = &backend_.open();
  } catch (const error&) {
    send_reply({reply_kind::no_backend});
  }
  for (std::size_t number = 0; ctx != nullptr && receive_whole(socket, &number, sizeof number);) {
    latest = {};
    const auto done = preprocess::attempt(*ctx, job_, tasks_[number], on_progress);
    send_reply({done ? reply_kind::outcome : reply_kind::busy}, done ? pack(*done) : "");
  }
  ::_exit(0);
} catch (...) {
  ::_exit(1);
}

std::optional<worker::reply> worker::next_reply(const std::function<void()>& while_waiting) {
  // Count the polls, and not the elapsed time, so that time spent suspended is not a stall.
  constexpr std::chrono::milliseconds wait = 50ms;
  for (auto left = job_.stall_timeout; left > 0s; left -= wait) {
    pollfd ready{socket_, POLLIN, 0};
    if (::poll(&ready, 1, wait.count()) > 0) {
      reply next{};
      if (receive_whole(socket_, static_cast<reply_header*>(&next), sizeof(reply_header))) {
        next.outcome.resize(next.outcome_bytes);
        if (receive_whole(socket_, next.outcome.data(), next.outcome.size())) return next;
      }
    } else if (!has_ended(process_)) {
      while_waiting();
      continue;
    }
    const int end = stop();
    failure_ = detail::concat("its process died", WIFSIGNALED(end) ? ": " : "",
                              WIFSIGNALED(end) ? ::strsignal(WTERMSIG(end)) : "");
    return std::nullopt;
  }
  stop();
  failure_ = detail::compose("it made no progress for ",
                             std::chrono::duration<double>(job_.stall_timeout).count(), " s; ",
                             detail::the_option("stall_timeout"), " allows more");
  return std::nullopt;
}

int worker::stop() {
  if (process_ == 0) return 0;
  // Another thread's child may have a copy of the socket, so closing it would not hang up.
  ::shutdown(socket_, SHUT_RDWR);
  ::close(socket_);
  wait_briefly_for(process_);
  if (!has_ended(process_)) ::kill(process_, SIGKILL);
  // The wait is bounded, since a process that is stuck in a dead file system cannot even be killed.
  wait_briefly_for(process_);
  int end = 0;
  ::waitpid(std::exchange(process_, 0), &end, WNOHANG);
  if (const task* part = std::exchange(unfinished_, nullptr); part != nullptr && !job_.is_dry_run) {
    staging(*part).clear_leftovers();
  }
  return end;
}

}  // namespace densefold::preprocess
