#pragma once

#include <pthread.h>

#include <array>
#include <csignal>

namespace densefold::detail {

/// Those by which a user or a system asks a program to end.
inline constexpr std::array stop_signals{SIGINT, SIGTERM, SIGHUP, SIGQUIT};

/// For the calling thread. Returns the mask that it had.
inline sigset_t block_stop_signals() {
  sigset_t stops;
  sigemptyset(&stops);
  for (const int signal : stop_signals) sigaddset(&stops, signal);
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &stops, &before);
  return before;
}

}  // namespace densefold::detail
