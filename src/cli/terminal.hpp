#pragma once

// What a long command does for whoever waits at the terminal: it shows progress, and stops cleanly.

#include <chrono>
#include <filesystem>
#include <string>
#include <string_view>

#include "densefold/io/window_reader.hpp"

namespace densefold::cli {

/// One line on standard error, if that is a terminal. Each text replaces the one before.
class status_line {
 public:
  status_line();
  status_line(const status_line&) = delete;
  status_line& operator=(const status_line&) = delete;
  ~status_line() { clear(); }

  bool is_visible() const { return is_terminal_; }
  void show(std::string_view text);
  /// Erases the line, so that other text can be printed.
  void clear();

 private:
  bool is_terminal_;
  bool is_shown_ = false;
};

/// A `status_line` with the rate and the time left.
class progress_bar {
 public:
  void operator()(const io::progress& now);
  /// A callback that shows its progress as that of a first pass.
  auto for_first_pass() {
    return [this](io::progress now) {
      now.is_preview = true;
      (*this)(now);
    };
  }
  void clear() { line_.clear(); }

 private:
  using clock = std::chrono::steady_clock;

  status_line line_;
  io::progress last_;
  clock::time_point pass_began_ = clock::now();
  clock::time_point last_call_ = pass_began_;
  clock::time_point next_drawing_ = pass_began_;
};

/// Sets the handler of Ctrl-C and its like. A signal that is ignored, as under nohup, stays so.
void handle_stop_signals(void (*handler)(int));

/// From now on, Ctrl-C and its like remove this file before they end the program. The path may be
/// empty, and need not go on existing.
void remove_if_interrupted(const std::filesystem::path& path);

/// From now on, the first Ctrl-C or its like only sets `pending_stop`, for the program to clean up
/// and then raise that signal again.
void defer_interrupts();
/// The number of the signal that was deferred, or 0 if none has come.
int pending_stop();

}  // namespace densefold::cli
