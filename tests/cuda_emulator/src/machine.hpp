/// The state behind the runtime's functions, and the rules that all of them share.
#pragma once

#include <cuda_runtime_api.h>
#include <sys/types.h>

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <thread>
#include <utility>

#include "address_space.hpp"
#include "cuda_emulator/control.hpp"
#include "graphs.hpp"
#include "streams.hpp"

namespace cuda_emulator {

/// What CUDA keeps for each host thread.
struct host_thread {
  /// The device whose context is current. A new thread has none, and its calls go to device 0.
  std::optional<int> context;
  cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;
  cudaError_t last_error = cudaSuccess;

  int device() const { return context.value_or(0); }
};

host_thread& this_host_thread();

/// Ends the body of a runtime function with an error.
struct refusal {
  cudaError_t error;
};

struct machine {
  static machine& instance();

  /// Counts a call, and returns the error that stops any call from starting.
  cudaError_t begin_call();

  /// Makes the thread's device current, which creates its context if there is none.
  void use_context();

  /// Counts an allocation, and returns whether it is the one that should fail.
  bool allocation_fails();

  /// The stream behind a handle.
  CUstream_st& resolve(cudaStream_t handle);
  /// The same, for a stream that is given work or waited for. The legacy default stream and the
  /// blocking streams first wait for one another.
  CUstream_st& use(cudaStream_t handle);

  /// Queues work, which is skipped if the device has faulted by then. If the stream is being
  /// captured, records the work instead.
  /// @{
  void enqueue(CUstream_st& stream, std::function<void()> work);
  void enqueue_kernel(CUstream_st& stream, std::function<void()> work);
  /// @}

  /// If the stream is being captured, its graph will need the allocation at `address`.
  void note_use(const CUstream_st& stream, const void* address);

  /// The most dynamic shared memory that `kernel` may be launched with on the thread's device.
  std::size_t dynamic_shared_limit(const void* kernel) const;

  cudaError_t wait_for(const milestone& goal);
  void wait_for_everything();

  bool is_capturing(const CUstream_st& stream) const {
    return capture && capture->includes(stream);
  }
  /// Whether this is the legacy stream, and would wait for a stream that is being captured.
  bool depends_on_capture(const CUstream_st& stream) const;
  /// Throws a `refusal`.
  [[noreturn]] void spoil_capture(cudaError_t error = cudaErrorStreamCaptureUnsupported);
  /// For the calls that no thread may make during a capture, unless its mode is relaxed.
  void require_no_capture();
  /// For the calls that cannot be captured, in any mode.
  void require_not_captured(const CUstream_st& stream);

  std::mutex lock;
  settings config;
  activity seen;
  address_space memory;
  stream_set streams;
  /// By device and by thread. The legacy stream belongs to no thread.
  std::map<std::pair<int, std::thread::id>, CUstream_st*> default_streams;
  std::unique_ptr<stream_capture> capture;
  std::size_t captures_begun = 0;
  /// By device and by kernel, for the kernels that have set one.
  std::map<std::pair<int, const void*>, std::size_t> dynamic_shared_limits;
  std::size_t live_handles = 0;
  std::size_t queued_frees = 0;
  std::size_t unfinished_kernels = 0;
  std::minstd_rand random{config.seed};
  cudaError_t sticky_error = cudaSuccess;
  pid_t started_in = 0;
};

/// Runs the body of a runtime function under the lock, and keeps its error for cudaGetLastError.
template <class function>
cudaError_t call_without_context(function body) {
  machine& gpu = machine::instance();
  const std::scoped_lock locked(gpu.lock);
  cudaError_t status = gpu.begin_call();
  try {
    if (status == cudaSuccess) status = body(gpu);
  } catch (const refusal& refused) {
    status = refused.error;
  }
  if (status != cudaSuccess) this_host_thread().last_error = status;
  return status;
}

/// The same for a function that needs a context, as nearly all do.
template <class function>
cudaError_t runtime_call(function body) {
  return call_without_context([&](machine& gpu) -> cudaError_t {
    gpu.use_context();
    return body(gpu);
  });
}

/// The same for a function that releases something. It does so even after a fault, so that the
/// leak count shows whether it was called.
template <class function>
cudaError_t releasing_call(function body) {
  machine& gpu = machine::instance();
  const std::scoped_lock locked(gpu.lock);
  cudaError_t status = gpu.begin_call();
  try {
    if (status == cudaSuccess || status == gpu.sticky_error) {
      gpu.use_context();
      body(gpu);
    }
  } catch (const refusal& refused) {
    status = refused.error;
  }
  if (status != cudaSuccess) this_host_thread().last_error = status;
  return status;
}

}  // namespace cuda_emulator
