#include "gil.hpp"

#include <sys/syscall.h>
#include <unistd.h>

namespace densefold::python {
namespace {

/// Set while this thread is within a `gil_released`.
thread_local PyThreadState* released_state = nullptr;

/// Before 3.14, an exiting Python ends a thread that asks for the GIL by unwinding its stack. That
/// would abort in a destructor, and free Python's objects without the GIL, so it is stopped here.
/// Inlined into a noexcept caller, the guard could be left out.
[[gnu::noinline]] void take_gil_or_sleep(PyThreadState* state) {
  struct sleeps_if_unwound {
    ~sleeps_if_unwound() {
      if (has_returned) return;
      for (;;) pause();
    }
    bool has_returned = false;
  } guard;
  released_state = nullptr;
  PyEval_RestoreThread(state);
  guard.has_returned = true;
}

/// The reverse of `gil_released`.
class gil_retaken {
 public:
  gil_retaken() { take_gil_or_sleep(released_state); }
  gil_retaken(const gil_retaken&) = delete;
  gil_retaken& operator=(const gil_retaken&) = delete;
  ~gil_retaken() { released_state = PyEval_SaveThread(); }
};

}  // namespace

gil_released::gil_released(bool is_long) {
  if (is_long) released_state = state_ = PyEval_SaveThread();
}

gil_released::~gil_released() {
  if (state_ != nullptr) take_gil_or_sleep(state_);
}

void with_gil(const std::function<void()>& call) {
  const gil_retaken held;
  call();
}

void run_signal_handlers() {
  // Python runs signal handlers only on the main thread. glibc 2.28 has no gettid().
  if (released_state == nullptr || syscall(SYS_gettid) != getpid()) return;
  const gil_retaken held;
  // A handler's own calls must not use an engine that is at work. If it raises, the engines are
  // not put back, since one that waited for a server has then hung up.
  const nb::object state = nb::module_::import_("densefold._backend").attr("this_thread");
  const nb::object engines = state.attr("engines");
  state.attr("engines") = nb::dict();
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  state.attr("engines") = engines;
}

}  // namespace densefold::python
