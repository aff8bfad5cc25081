#pragma once

// Every backend's way in. They are named here, rather than registering themselves, because static
// linking drops initialisers that nothing refers to.

#include <memory>
#include <string>

#include "core/backend.hpp"
#include "densefold/context.hpp"

namespace densefold::detail {

/// Both outlive the backend.
struct backend_settings {
  const context_options& options;
  call_costs& costs;  ///< Zeroed before each public call; the backend adds to it.
};

std::unique_ptr<backend> open_noop_backend(backend_settings settings);
std::unique_ptr<backend> open_reference_backend(backend_settings settings);
std::unique_ptr<backend> open_cpu_backend(backend_settings settings);

/// Starts CUDA. Throws `backend_error`, with the reason, if it cannot.
std::unique_ptr<device_backend> open_cuda_backend(backend_settings settings, int device);

/// The instruction set and the number of threads.
std::string describe_cpu_backend();

/// Named "cuda". Gives the devices, or why there are none. Does not throw for their absence.
backend_info probe_cuda_backend();

}  // namespace densefold::detail
