#pragma once

#include <future>
#include <utility>

#include "core/stop_signals.hpp"

namespace densefold::detail {

/// Runs `task` on a new thread, which leaves Ctrl-C to the program's own. The result waits for it
/// when it is destroyed.
template <class Task>
std::future<void> in_background(Task task) {
  return std::async(std::launch::async, [task = std::move(task)] {
    block_stop_signals();
    task();
  });
}

}  // namespace densefold::detail
