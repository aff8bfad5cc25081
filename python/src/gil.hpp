#pragma once

// Guards that release the GIL. nanobind's own aborts if Python exits during a daemon thread's call.

#include <functional>
#include <optional>

#include "base/cancellation.hpp"
#include "bindings.hpp"

namespace densefold::python {

/// Releases the GIL, if told to, for its own lifetime. If Python is exiting by then, the thread
/// sleeps until the process ends.
class gil_released {
 public:
  explicit gil_released(bool is_long = true);
  gil_released(const gil_released&) = delete;
  gil_released& operator=(const gil_released&) = delete;
  ~gil_released();

 private:
  PyThreadState* state_ = nullptr;
};

/// Within a `gil_released`, takes the GIL for a call.
void with_gil(const std::function<void()>& call);

/// Within a `gil_released`, takes the GIL to run Python's signal handlers. Throws what they raise.
void run_signal_handlers();

/// A `gil_released` within which Ctrl-C ends a call of the library, or a loop that calls
/// `detail::throw_if_cancelled`.
class interruptible {
 public:
  explicit interruptible(bool is_long = true) : released_(is_long) {
    if (is_long) scope_.emplace(run_signal_handlers);
  }

 private:
  gil_released released_;
  std::optional<detail::cancel_scope> scope_;
};

}  // namespace densefold::python
