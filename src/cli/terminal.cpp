#include "cli/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <cmath>
#include <csignal>
#include <iomanip>
#include <iostream>
#include <sstream>

#include "base/cancellation.hpp"

namespace densefold::cli {
namespace {

constexpr std::string_view erase_line = "\r\x1B[K";

/// As in "[#######-------------]  35%  212.4 M events/s  0:41 left".
std::string progress_line(const io::progress& now, double seconds) {
  constexpr std::size_t bar_width = 20;
  const double share = std::min(
      static_cast<double>(now.done_bytes) / std::max<double>(now.total_bytes.value_or(1), 1), 1.0);
  std::ostringstream line;
  line << std::fixed << std::setprecision(1) << (now.is_preview ? "first pass " : "");
  if (now.total_bytes) {
    const auto filled = static_cast<std::size_t>(share * bar_width);
    line << '[' << std::string(filled, '#') << std::string(bar_width - filled, '-') << "] "
         << std::setw(3) << static_cast<int>(100 * share) << '%';
  } else {
    line << static_cast<double>(now.done_bytes) / 1e6 << " MB";
  }
  line << "  " << static_cast<double>(now.num_events) / 1e6 / seconds << " M events/s";
  if (now.total_bytes && share > 0) {
    const long left = std::lround(seconds * (1 - share) / share);
    line << "  " << left / 60 << ':' << std::setfill('0') << std::setw(2) << left % 60 << " left";
  }
  return line.str();
}

/// The longest line that does not wrap. A line that wrapped could not be erased.
std::size_t usable_columns() {
  winsize size{};
  const bool is_known = ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return is_known ? size.ws_col - 1 : std::string::npos;
}

/// A handler may run at any time, so this is never freed.
std::array<char, PATH_MAX> path_to_remove{};

extern "C" void remove_and_end(int signal) {
  ::unlink(path_to_remove.data());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

std::atomic<int> deferred_signal = 0;

extern "C" void note_signal(int signal) {
  deferred_signal = signal;
  std::signal(signal, SIG_DFL);
}

}  // namespace

status_line::status_line() : is_terminal_(::isatty(STDERR_FILENO) != 0) {}

void status_line::show(std::string_view text) {
  if (!is_terminal_) return;
  std::cerr << std::string(erase_line).append(text.substr(0, usable_columns()));
  is_shown_ = true;
}

void status_line::clear() {
  if (is_shown_) std::cerr << erase_line;
  is_shown_ = false;
}

void progress_bar::operator()(const io::progress& now) {
  if (!line_.is_visible()) return;
  const clock::time_point time = clock::now();
  if (now.done_bytes <= last_.done_bytes || now.is_preview != last_.is_preview) {
    pass_began_ = last_call_;
    next_drawing_ = time;
  }
  last_ = now;
  last_call_ = time;
  if (time < next_drawing_) return;
  next_drawing_ = time + std::chrono::milliseconds(100);
  const double seconds = std::max(std::chrono::duration<double>(time - pass_began_).count(), 1e-6);
  line_.show(progress_line(now, seconds));
}

void handle_stop_signals(void (*handler)(int)) {
  for (const int signal : detail::stop_signals) {
    if (std::signal(signal, handler) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

void remove_if_interrupted(const std::filesystem::path& path) {
  if (path.empty()) return;
  path_to_remove[path.native().copy(path_to_remove.data(), path_to_remove.size() - 1)] = '\0';
  handle_stop_signals(remove_and_end);
}

void defer_interrupts() { handle_stop_signals(note_signal); }

int pending_stop() { return deferred_signal; }

}  // namespace densefold::cli
