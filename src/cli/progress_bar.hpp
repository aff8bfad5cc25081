#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "densefold/io/window_reader.hpp"

namespace densefold::cli {

/// One line on standard error, if that is a terminal, with the rate and the time left.
class progress_bar {
 public:
  progress_bar();
  progress_bar(const progress_bar&) = delete;
  progress_bar& operator=(const progress_bar&) = delete;
  ~progress_bar() { clear(); }

  void show(const io::progress& now);
  /// Makes way for other text.
  void clear();

 private:
  using clock = std::chrono::steady_clock;

  bool is_terminal_;
  bool is_shown_ = false;
  io::progress last_;
  clock::time_point pass_began_ = clock::now();
  clock::time_point last_call_ = pass_began_;
  clock::time_point next_drawing_ = pass_began_;
};

}  // namespace densefold::cli
