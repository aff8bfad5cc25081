#include "cli/interrupt.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <climits>
#include <csignal>

#include "base/cancellation.hpp"

namespace densefold::cli {
namespace {

/// A handler may run at any time, so this is never freed.
std::array<char, PATH_MAX> doomed_path{};

extern "C" void remove_and_end(int signal) {
  ::unlink(doomed_path.data());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

std::atomic<int> deferred_signal = 0;

extern "C" void note_signal(int signal) {
  deferred_signal = signal;
  std::signal(signal, SIG_DFL);
}

void handle_stop_signals(void (*handler)(int)) {
  for (const int signal : detail::stop_signals) {
    // Under nohup, a signal stays ignored.
    if (std::signal(signal, handler) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

}  // namespace

void remove_if_interrupted(const std::filesystem::path& path) {
  if (path.empty()) return;
  path.native().copy(doomed_path.data(), doomed_path.size() - 1);
  handle_stop_signals(remove_and_end);
}

void defer_interrupts() { handle_stop_signals(note_signal); }

int pending_stop() { return deferred_signal; }

}  // namespace densefold::cli
