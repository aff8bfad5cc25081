#pragma once

// Whether this build has code that a device can run.

#include <string>

namespace densefold::detail::cuda {

/// Why the device cannot run our kernels, or empty if it may. This goes by its architecture alone,
/// and makes no context.
std::string why_no_kernels(int device);

/// Has CUDA load a kernel on the current device. Throws `backend_error` if it cannot.
void load_a_kernel(int device);

}  // namespace densefold::detail::cuda
