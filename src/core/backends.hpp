#pragma once

// Every backend's way in. They are named here, rather than registering themselves, because static
// linking drops initialisers that nothing refers to.

#include <memory>
#include <string>
#include <string_view>
#include <vector>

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

inline constexpr std::string_view server_prefix = "unix:";
inline constexpr std::string_view runner_prefix = "runner:";

constexpr bool is_remote(std::string_view name) {
  return name.starts_with(server_prefix) || name.starts_with(runner_prefix);
}

/// Connects to a server, or starts a runner. Throws `backend_error`, with the reason, if it cannot.
std::unique_ptr<backend> open_remote_backend(backend_settings settings, std::string_view name);

/// For no name: `DENSEFOLD_BACKEND`, else "cpu".
std::string_view name_or_default(std::string_view name);

/// The instruction set and the number of threads.
std::string describe_cpu_backend();

/// Named "cuda". Gives the devices, or why there are none. Does not throw for their absence.
backend_info probe_cuda_backend();

/// Those that were rejected too. Starts none. Our own CUDA runner is as available as `cuda`.
std::vector<backend_info> list_runners(const backend_info& cuda);

}  // namespace densefold::detail
