#pragma once

// Whether this process can use CUDA, and on which device.

#include <cuda_runtime_api.h>

#include <string>

namespace densefold::detail::cuda {

struct device_census {
  int count = 0;
  std::string why_none;
};

/// Starts CUDA. Nothing else may call the runtime before this has found a device.
device_census count_devices();

/// As in "NVIDIA H100 80GB HBM3 (sm_90, 79 GiB)".
std::string describe_device(int device);

/// Whether this process was forked from one that had started CUDA. It must then leave the runtime
/// alone, even to free what it inherited.
bool is_forked() noexcept;

void require_not_forked();

/// Makes a device current, and afterwards restores the caller's.
class device_scope {
 public:
  explicit device_scope(int device) noexcept;
  device_scope(const device_scope&) = delete;
  device_scope& operator=(const device_scope&) = delete;
  ~device_scope();

  /// Throws if the device could not be made current.
  void require_entered() const;

 private:
  int callers_device_ = 0;
  bool switched_ = false;
  cudaError_t status_;
};

}  // namespace densefold::detail::cuda
