#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "densefold/memory.hpp"
#include "densefold/report.hpp"

#pragma GCC visibility push(default)
namespace densefold {

namespace detail {
class dispatcher;
}

/// How a GPU gets at data that may be larger than its memory. Results do not depend on it.
enum class gpu_memory : std::uint8_t {
  device,  ///< Data is copied in chunks, through pinned buffers. Works everywhere.
  /// The library also uses CUDA's unified memory: for files, and for what the GPU has no room for.
  /// Not for a shared GPU.
  managed,
};

/// Where a GPU adds events up. Results do not depend on it.
enum class gpu_cells : std::uint8_t {
  automatic,  ///< In shared memory if the sensor is small, and else as `narrow`.
  narrow,     ///< In device memory, with 32 bits for a cell where that is enough.
  wide,       ///< In device memory, with 64 bits for every cell.
};

struct context_options {
  /// The most threads that the CPU backend uses, the caller's included. With 0:
  /// `DENSEFOLD_THREADS`, else what the affinity mask and the cgroup's quota allow.
  unsigned threads = 0;
  /// A `cudaStream_t` of the context's GPU. A call starts after the work that is queued on it. When
  /// unset, a call on the GPU, or on CUDA's memory, starts after that of the default stream.
  std::optional<void*> cuda_stream{};
  /// How many events a backend takes at a time; 0 lets it choose. Results do not depend on it.
  std::uint64_t chunk_events = 0;
  /// A call that would allocate a larger output is refused first.
  std::uint64_t max_output_bytes = std::uint64_t{8} << 30;
  /// A call that would make more windows or bins is refused first.
  std::uint64_t max_windows = 1'000'000;
  /// For a GPU; docs/memory.md says which to choose.
  gpu_memory memory = gpu_memory::device;
  /// The most of a GPU's memory that the context works in, not counting inputs and outputs that
  /// live there. With 0: half of what is free, or half of the GPU with an `allocator` or managed
  /// memory.
  std::uint64_t budget_bytes = 0;
  /// The most events that a stream holds, where it must buffer a window. Each takes 13 bytes.
  std::uint64_t max_buffered_events = std::uint64_t{1} << 28;
  /// The GPU that the context uses, which `context::options` gives once it is known. When unset,
  /// "cuda" takes the thread's current device. Other backends take that of the first device memory
  /// that they are given, or else the current one when they first need any.
  std::optional<int> cuda_device{};
  /// Supplies all device memory, for results and scratch, instead of the library's pool. It is
  /// called with `cuda_stream`, which must then outlive the results, or else with the default
  /// stream.
  std::shared_ptr<device_allocator> allocator{};
  gpu_cells cells = gpu_cells::automatic;  ///< For comparing the kernels on your card.
};

/// What a backend can do. Ask this, rather than comparing names.
struct backend_capabilities {
  bool computes = true;       ///< False for "noop", which leaves outputs as they are.
  bool uses_threads = false;  ///< It computes on the context's threads.
  bool runs_on_gpu = false;   ///< Every call runs on a GPU, in this process.
  bool may_use_gpu = false;   ///< This process may use a GPU. CUDA does not survive a fork.
  bool is_remote = false;     ///< It is in another process.
};

/// A backend with its threads, stream and scratch. Use one per calling thread. Every call that
/// takes a context blocks until its result is complete, except those of events/queue.hpp.
class context {
 public:
  /// Opens "cpu", "cuda", "cuda:N", "auto", "reference" or "noop"; or one in another process, as
  /// "unix:PATH" or "runner:NAME[@VERSIONS]". With no name: `DENSEFOLD_BACKEND`, else "cpu". Throws
  /// `argument_error` for an unknown name, and `backend_error`, with the reason, for a backend that
  /// cannot run here.
  static context open(std::string_view name = {}, const context_options& options = {});

  context(context&&) noexcept;
  context& operator=(context&&) noexcept;
  ~context();

  /// The name that was opened.
  std::string_view name() const;
  const context_options& options() const;
  backend_capabilities capabilities() const;

  /// What the latest operation did. The next one overwrites it.
  const report& last_report() const;

  /// Pinned, device and managed memory start CUDA, whatever the backend.
  storage allocate(std::uint64_t size_bytes, memory_kind memory = memory_kind::host);

  /// Copies between any two kinds of memory. The sizes must be equal.
  void copy(bytes_view from, mutable_bytes_view to);

 private:
  friend class detail::dispatcher;
  explicit context(std::unique_ptr<detail::dispatcher> dispatcher);

  std::unique_ptr<detail::dispatcher> dispatcher_;
};

struct backend_info {
  std::string name;
  bool available = false;
  std::string detail;    ///< What it runs on, or why it cannot run.
  bool computes = true;  ///< As in `backend_capabilities`.
};

/// Every backend and runner, available or not. This probes CUDA, after which a forked child cannot
/// use it.
std::vector<backend_info> list_backends();

/// The library's version, as in "0.2.0".
std::string_view version();

}  // namespace densefold
#pragma GCC visibility pop
