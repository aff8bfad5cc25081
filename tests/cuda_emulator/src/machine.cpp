#include "machine.hpp"

#include <unistd.h>

#include <utility>

#include "cuda_emulator/hooks.hpp"

namespace cuda_emulator {

host_thread& this_host_thread() {
  thread_local host_thread state;
  return state;
}

machine& machine::instance() {
  // Never destroyed, since the destructors of static objects may still call the runtime.
  static auto* const only = new machine;
  return *only;
}

cudaError_t machine::begin_call() {
  ++seen.calls;
  if (!config.has_driver) return cudaErrorInsufficientDriver;
  if (config.devices == 0) return cudaErrorNoDevice;
  if (started_in == 0) started_in = getpid();
  if (started_in != getpid()) return cudaErrorInitializationError;
  return sticky_error;
}

bool machine::allocation_fails() { return seen.allocations++ == config.failed_allocation; }

CUstream_st& machine::resolve(cudaStream_t handle) {
  if (handle == nullptr || handle == cudaStreamLegacy || handle == cudaStreamPerThread) {
    const int device = this_host_thread().device;
    CUstream_st*& stream = default_streams[device];
    if (stream == nullptr) stream = streams.create(device);
    return *stream;
  }
  if (!streams.is_alive(handle)) fail("a stream is used that does not exist");
  return *handle;
}

void machine::enqueue(CUstream_st& stream, std::function<void()> work) {
  auto unless_faulted = [this, work = std::move(work)] {
    if (sticky_error == cudaSuccess) work();
  };
  stream.pending.push_back({std::move(unless_faulted), {}});
}

cudaError_t machine::wait_for(const milestone& goal) {
  if (!goal.reached()) {
    memory.set_device_running(true);
    streams.run_until(goal, config.order, random);
    memory.set_device_running(false);
  }
  return sticky_error;
}

void machine::wait_for_everything() {
  for (const milestone& end : streams.unfinished()) wait_for(end);
}

}  // namespace cuda_emulator
