#pragma once

// The functions that open each backend. Backends are listed here, and do not register themselves,
// because static linking drops initialisers that nothing refers to.

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/thread_pool.hpp"
#include "densefold/context.hpp"
#include "dispatch/backend.hpp"

namespace densefold::detail {

enum class backend_kind : std::uint8_t { unknown, cpu, cuda, automatic, reference, noop, remote };

/// A parsed backend name. No other code parses names: ask an open backend for its `capabilities`.
struct backend_name {
  explicit backend_name(std::string_view name);

  backend_kind kind = backend_kind::unknown;
  std::optional<int> device;  ///< The N of "cuda:N".
};

/// The options and the costs outlive the backend.
struct backend_settings {
  const context_options& options;
  call_costs& costs;  ///< Zeroed before each public call; the backend adds to it.
  thread_pool pool;   ///< The context's, which its streams share.
};

std::unique_ptr<backend> open_noop_backend(backend_settings settings);
std::unique_ptr<backend> open_reference_backend(backend_settings settings);
std::unique_ptr<backend> open_cpu_backend(backend_settings settings);

/// Starts CUDA. Throws `backend_error`, with the reason, if it cannot.
std::unique_ptr<device_backend> open_cuda_backend(backend_settings settings, int device);

inline constexpr std::string_view server_prefix = "unix:";
inline constexpr std::string_view runner_prefix = "runner:";

/// Connects to a server, or starts a runner. Throws `backend_error`, with the reason, if it cannot.
std::unique_ptr<backend> open_remote_backend(backend_settings settings, std::string_view name);

/// For no name: `DENSEFOLD_BACKEND`, else "cpu".
std::string_view name_or_default(std::string_view name);

/// The instruction set and the number of threads.
std::string describe_cpu_backend();

/// Named "cuda". Gives the devices, or why there are none. Does not throw for their absence.
backend_info probe_cuda_backend();

/// Lists the runners, including rejected ones, without starting any. Our own CUDA runner is
/// available if `cuda` is.
std::vector<backend_info> list_runners(const backend_info& cuda);

// What the rest of the library asks of CUDA without opening its backend. None of these makes a
// context on any device. cuda/runtime/ has them, and no_cuda.cpp stands in.

/// Whether this library has started CUDA in this process.
bool has_cuda_started() noexcept;

/// The calling thread's current device. Starts CUDA, and returns nothing if there is no device.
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
