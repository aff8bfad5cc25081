#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <type_traits>

namespace densefold::cli::bench {

/// Has a forked child call `fill`, and gives back the bytes of `result` that it leaves.
void fill_in_child(std::span<std::byte> result, const std::function<void()>& fill);

/// Runs `task` in a forked child, and returns its result. This process must not have started CUDA.
/// Nothing that the task starts or warms is left over for the next. An `argument_error` is thrown
/// again as such, and any other failure, even a crash, as an `error`.
template <class Task>
auto in_fresh_process(const Task& task) {
  decltype(task()) result{};
  static_assert(std::is_trivially_copyable_v<decltype(result)>);
  fill_in_child(std::as_writable_bytes(std::span(&result, 1)), [&] { result = task(); });
  return result;
}

}  // namespace densefold::cli::bench
