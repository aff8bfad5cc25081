#include "machine.hpp"

#include <unistd.h>

#include <algorithm>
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

void machine::use_context() {
  host_thread& caller = this_host_thread();
  caller.context = caller.device();
  seen.contexts.insert(caller.device());
}

bool machine::allocation_fails() { return seen.allocations++ == config.failed_allocation; }

CUstream_st& machine::resolve(cudaStream_t handle) {
  if (handle == nullptr || handle == cudaStreamLegacy || handle == cudaStreamPerThread) {
    const bool is_legacy = handle != cudaStreamPerThread;
    const int device = this_host_thread().device();
    CUstream_st*& stream =
        default_streams[{device, is_legacy ? std::thread::id() : std::this_thread::get_id()}];
    if (stream == nullptr) {
      stream = streams.create(device, is_legacy ? stream_kind::legacy : stream_kind::blocking);
    }
    return *stream;
  }
  if (!streams.is_alive(handle)) fail("a stream is used that does not exist");
  return *handle;
}

CUstream_st& machine::use(cudaStream_t handle) {
  CUstream_st& stream = resolve(handle);
  if (depends_on_capture(stream)) spoil_capture(cudaErrorStreamCaptureImplicit);
  if (is_capturing(stream)) {
    if (capture->is_spoiled) throw refusal{cudaErrorStreamCaptureInvalidated};
    return stream;
  }
  for (const milestone& end : streams.unfinished()) {
    if (stream.waits_for(*end.stream)) stream.pending.push_back({nullptr, end, true});
  }
  return stream;
}

void machine::enqueue(CUstream_st& stream, std::function<void()> work) {
  if (is_capturing(stream)) {
    capture->record(stream, {.work = std::move(work)});
    return;
  }
  auto unless_faulted = [this, work = std::move(work)] {
    if (sticky_error == cudaSuccess) work();
  };
  stream.pending.push_back({std::move(unless_faulted), {}});
}

void machine::enqueue_kernel(CUstream_st& stream, std::function<void()> work) {
  if (is_capturing(stream)) {
    capture->record(stream, {.work = std::move(work), .is_kernel = true});
    return;
  }
  ++unfinished_kernels;
  if (!config.can_oversubscribe) memory.pages().lock_out_host(true);
  auto run = [this, work = std::move(work)] {
    if (sticky_error == cudaSuccess) work();
    --unfinished_kernels;
  };
  stream.pending.push_back({std::move(run), {}});
}

void machine::note_use(const CUstream_st& stream, const void* address) {
  if (!is_capturing(stream)) return;
  if (const allocation* used = memory.find(address)) {
    capture->graph.allocations[used->serial] = used->start;
  }
}

std::size_t machine::dynamic_shared_limit(const void* kernel) const {
  const auto chosen = dynamic_shared_limits.find({this_host_thread().device(), kernel});
  if (chosen != dynamic_shared_limits.end()) return chosen->second;
  constexpr std::size_t without_opting_in = std::size_t{48} << 10;
  return std::min(without_opting_in, config.shared_bytes) - config.static_shared_bytes;
}

cudaError_t machine::wait_for(const milestone& goal) {
  if (!goal.reached()) {
    memory.set_device_running(true);
    streams.run_until(goal, config.order, random);
    if (unfinished_kernels == 0) memory.pages().lock_out_host(false);
    memory.set_device_running(false);
  }
  return sticky_error;
}

void machine::wait_for_everything() {
  for (const milestone& end : streams.unfinished()) wait_for(end);
}

bool machine::depends_on_capture(const CUstream_st& stream) const {
  return capture && stream.kind == stream_kind::legacy && capture->is_awaited_by(stream);
}

void machine::spoil_capture(cudaError_t error) {
  if (capture) capture->is_spoiled = true;
  throw refusal{error};
}

void machine::require_no_capture() {
  if (capture && this_host_thread().capture_mode != cudaStreamCaptureModeRelaxed) spoil_capture();
}

void machine::require_not_captured(const CUstream_st& stream) {
  if (is_capturing(stream)) spoil_capture();
}

}  // namespace cuda_emulator
