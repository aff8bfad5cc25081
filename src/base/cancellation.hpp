#pragma once

#include <pthread.h>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <exception>
#include <functional>

// How a long call stops early, on Ctrl-C or when the client that wants it has gone.
#pragma GCC visibility push(default)
namespace densefold::detail {

/// While it lives, its thread's long loops call `check` about 20 times a second. If that throws,
/// all threads at work on the call leave their loops, and the call throws the same.
class cancel_scope {
 public:
  explicit cancel_scope(std::function<void()> check);
  cancel_scope(const cancel_scope&) = delete;
  cancel_scope& operator=(const cancel_scope&) = delete;
  ~cancel_scope();

  /// The scope of the call that this thread is working on, or null.
  static cancel_scope* current();
  /// For a thread that helps with another's call. It only sees whether that was cancelled.
  static void help_with(cancel_scope* scope);

 private:
  friend bool is_cancelled() noexcept;
  friend void throw_if_cancelled();

  std::function<void()> check_;
  cancel_scope* outer_;
  std::chrono::steady_clock::time_point next_check_;
  std::exception_ptr cause_;
  std::atomic<bool> is_cancelled_ = false;
};

/// For a loop that may not throw. What it leaves unfinished is never used.
bool is_cancelled() noexcept;
void throw_if_cancelled();

}  // namespace densefold::detail
#pragma GCC visibility pop

namespace densefold::detail {

/// The signals by which a user or the system asks a program to end.
inline constexpr std::array stop_signals{SIGINT, SIGTERM, SIGHUP, SIGQUIT};

/// Blocks `stop_signals` on the calling thread. Returns its previous mask.
inline sigset_t block_stop_signals() {
  sigset_t stops;
  sigemptyset(&stops);
  for (const int signal : stop_signals) sigaddset(&stops, signal);
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &stops, &before);
  return before;
}

}  // namespace densefold::detail
