#pragma once

// Whether this process can use CUDA, and on which device.

#include <cuda_runtime_api.h>

#include <optional>
#include <string>

namespace densefold::detail::cuda {

struct device_census {
  int count = 0;
  std::string why_none;
  bool is_forked = false;  ///< From a process in which anyone had started CUDA.
};

/// Starts CUDA. Nothing else may call the runtime before this has found a device.
device_census count_devices();

/// Throws `backend_error`, with the reason, unless the device exists. Makes its context.
void start_device(int device);

/// Whether anyone has made a context on the device, without which it can have no work.
bool has_context(int device);

int attribute_of(int device, cudaDeviceAttr attribute);

/// As in "NVIDIA H100 80GB HBM3 (sm_90, 79 GiB)".
std::string describe_device(int device);

/// Whether this process was forked from one that had started CUDA. It must then leave the runtime
/// alone, even to free what it inherited.
bool is_forked() noexcept;

void require_not_forked();

/// Makes a device current, and afterwards leaves the thread as it was, even if it had no device.
/// Within it, allocating and waiting do not spoil another thread's capture of a graph.
class device_scope {
 public:
  /// The device must have a context.
  explicit device_scope(int device) noexcept;
  device_scope(const device_scope&) = delete;
  device_scope& operator=(const device_scope&) = delete;
  ~device_scope();

  /// Throws if the device could not be made current.
  void require_entered() const;

 private:
  cudaError_t push_context_of(int device) noexcept;

  std::optional<int> pushed_;  ///< The driver's handle of the device.
  std::optional<cudaStreamCaptureMode> callers_capture_mode_;
  cudaError_t status_;
};

}  // namespace densefold::detail::cuda
