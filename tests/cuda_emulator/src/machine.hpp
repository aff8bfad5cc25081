/// The state behind the runtime's functions, and the rules that all of them share.
#pragma once

#include <cuda_runtime_api.h>
#include <sys/types.h>

#include <map>
#include <mutex>
#include <random>

#include "address_space.hpp"
#include "cuda_emulator/control.hpp"
#include "streams.hpp"

namespace cuda_emulator {

/// What CUDA keeps for each host thread.
struct host_thread {
  int device = 0;
  cudaError_t last_error = cudaSuccess;
};

host_thread& this_host_thread();

struct machine {
  static machine& instance();

  /// Counts a call, and returns the error that stops any call from starting.
  cudaError_t begin_call();

  /// Counts an allocation, and returns whether it is the one that should fail.
  bool allocation_fails();

  /// The stream behind a handle. The default streams are ordinary ones that wait for no other.
  CUstream_st& resolve(cudaStream_t handle);

  /// Queues work, which is skipped if the device has faulted by then.
  void enqueue(CUstream_st& stream, std::function<void()> work);

  cudaError_t wait_for(const milestone& goal);
  void wait_for_everything();

  std::mutex lock;
  settings config;
  activity seen;
  address_space memory;
  stream_set streams;
  std::map<int, CUstream_st*> default_streams;
  std::size_t live_handles = 0;
  std::minstd_rand random{config.seed};
  cudaError_t sticky_error = cudaSuccess;
  pid_t started_in = 0;
};

/// Runs the body of a runtime function under the lock, and keeps its error for cudaGetLastError.
template <class function>
cudaError_t runtime_call(function body) {
  machine& gpu = machine::instance();
  const std::scoped_lock locked(gpu.lock);
  cudaError_t status = gpu.begin_call();
  if (status == cudaSuccess) status = body(gpu);
  if (status != cudaSuccess) this_host_thread().last_error = status;
  return status;
}

/// The same for a function that releases something. It does so even after a fault, so that the
/// leak count shows whether it was called.
template <class function>
cudaError_t releasing_call(function body) {
  machine& gpu = machine::instance();
  const std::scoped_lock locked(gpu.lock);
  const cudaError_t status = gpu.begin_call();
  if (status == cudaSuccess || status == gpu.sticky_error) body(gpu);
  if (status != cudaSuccess) this_host_thread().last_error = status;
  return status;
}

}  // namespace cuda_emulator
