#pragma once

// nanobind's own guard aborts the process if a daemon thread is inside a call when Python exits.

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

/// Within a `gil_released`, takes the GIL to run Python's signal handlers. Throws what they raise.
void run_signal_handlers();

}  // namespace densefold::python
