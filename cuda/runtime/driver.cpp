#include "cuda/runtime/driver.hpp"

#include <unistd.h>

#include <atomic>

#include "core/fail.hpp"
#include "cuda/runtime/status.hpp"

namespace densefold::detail::cuda {
namespace {

constexpr const char* fork_advice =
    "this process was forked after CUDA had started; spawn it instead, or use the cpu backend";

std::atomic<pid_t> started_in = 0;

std::string version_text(int version) { return concat(version / 1000, ".", version % 1000 / 10); }

std::string explain_absence(cudaError_t status) {
  if (status == cudaSuccess || status == cudaErrorNoDevice) return "no CUDA device is visible";
  if (status != cudaErrorInsufficientDriver) return describe(status);
  int driver = 0;
  dismiss(cudaDriverGetVersion(&driver));
  if (driver == 0) return "no NVIDIA driver is installed";
  return concat("the NVIDIA driver supports CUDA ", version_text(driver),
                ", but densefold was built with ", version_text(CUDART_VERSION));
}

}  // namespace

device_census count_devices() {
  if (is_forked()) return {0, fork_advice};
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  dismiss(status);
  if (status != cudaSuccess || count == 0) return {0, explain_absence(status)};
  started_in = getpid();
  return {count, {}};
}

std::string describe_device(int device) {
  cudaDeviceProp properties{};
  const cudaError_t status = cudaGetDeviceProperties(&properties, device);
  dismiss(status);
  if (status != cudaSuccess) return describe(status);
  return concat(properties.name, " (sm_", properties.major, properties.minor, ", ",
                properties.totalGlobalMem >> 30, " GiB)");
}

bool is_forked() noexcept {
  const pid_t starter = started_in;
  return starter != 0 && starter != getpid();
}

void require_not_forked() {
  if (is_forked()) fail<backend_error>("cuda: ", fork_advice);
}

device_scope::device_scope(int device) noexcept : status_(cudaGetDevice(&callers_device_)) {
  if (status_ == cudaSuccess && callers_device_ != device) {
    status_ = cudaSetDevice(device);
    switched_ = status_ == cudaSuccess;
  }
}

device_scope::~device_scope() {
  if (switched_) dismiss(cudaSetDevice(callers_device_));
}

void device_scope::require_entered() const { check(status_, "use the device"); }

}  // namespace densefold::detail::cuda
