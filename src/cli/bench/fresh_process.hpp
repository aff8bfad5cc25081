#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <type_traits>

namespace densefold::cli::bench {

/// Has a forked child call `fill`, and gives back the bytes of `result` that it leaves.
void fill_in_child(std::span<std::byte> result, const std::function<void()>& fill);

/// Returns what `task` does in a child of this process, which must not have started CUDA. Nothing
/// that the task starts or warms is left over for the next. Its `argument_error` comes out as that,
/// and any other failure, a crash too, as an `error`.
template <class Task>
auto in_fresh_process(const Task& task) {
  decltype(task()) result{};
  static_assert(std::is_trivially_copyable_v<decltype(result)>);
  fill_in_child(std::as_writable_bytes(std::span(&result, 1)), [&] { result = task(); });
  return result;
}

}  // namespace densefold::cli::bench
