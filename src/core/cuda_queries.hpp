#pragma once

// What the rest of the library asks of CUDA without opening its backend. None of these makes a
// context on any device. cuda/runtime/ has them, and no_cuda.cpp stands in.

#include <optional>

#include "densefold/context.hpp"

namespace densefold::detail {

/// Whether this library has started CUDA in this process.
bool has_cuda_started() noexcept;

/// The calling thread's. Starts CUDA, and gives nothing if there is no device.
std::optional<int> current_cuda_device();

/// The kind of memory at `data` according to CUDA, or `label` if CUDA cannot say. Starts CUDA only
/// if the label names one of its kinds.
///
/// Throws `argument_error` if the label is wrong, or the data is on a device other than `device`.
/// An unset `device` becomes that of the data.
memory_kind locate_memory(const void* data, memory_kind label, std::optional<int>& device);

/// Blocks until the host may touch memory that work on the caller's stream may be using. Returns
/// whether there was anything to wait for.
bool wait_for_caller(const context_options& options, bool touches_managed);

}  // namespace densefold::detail
