#pragma once

#include <stdexcept>

#pragma GCC visibility push(default)
namespace densefold {

/// The base of what densefold throws. After any error the context is still usable, and the
/// contents of the call's output are unspecified.
struct error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The call is wrong whatever the data: an option, a shape or a type.
struct argument_error : error {
  using error::error;
};

/// The data is wrong: a damaged file, or a time that jumps.
struct data_error : error {
  using error::error;
};

/// A size is past a stated limit, or memory ran out.
struct limit_error : error {
  using error::error;
};

/// A backend is unavailable, or has failed.
struct backend_error : error {
  using error::error;
};

/// A file could not be opened, read or written.
struct io_error : error {
  using error::error;
};

/// The caller asked for a stop.
struct cancelled_error : error {
  using error::error;
};

}  // namespace densefold
#pragma GCC visibility pop
