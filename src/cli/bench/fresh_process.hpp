#pragma once

#include <sys/types.h>

#include <cstddef>
#include <functional>
#include <span>

#include "base/file_descriptor.hpp"

namespace densefold::cli::bench {

/// A forked child that works when it is told to, and otherwise sleeps. No other measurement
/// gains from the threads that it starts or the memory that it warms. The parent must not have
/// started CUDA.
class fresh_process {
 public:
  /// The child has its own copy of `result`, and of all that `perform` refers to.
  fresh_process(std::span<std::byte> result, const std::function<void(int step)>& perform);
  fresh_process(const fresh_process&) = delete;
  fresh_process& operator=(const fresh_process&) = delete;
  ~fresh_process();

  /// Has the child perform `step`, and brings back the bytes of its `result`. An `argument_error`
  /// is thrown again as such, and any other failure, even a crash, as an `error`.
  void run(int step);

 private:
  /// Returns the child's status.
  int end();

  std::span<std::byte> result_;
  detail::file_descriptor socket_;
  pid_t child_ = 0;  ///< 0 once it has ended.
};

}  // namespace densefold::cli::bench
