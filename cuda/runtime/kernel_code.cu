// Finds out whether this build has code that a device can run.

#include <cuda_runtime.h>

#include <algorithm>
#include <array>

#include "base/errors.hpp"
#include "cuda/fold/kernels.hpp"
#include "cuda/runtime/driver.hpp"

namespace densefold::detail::cuda {
namespace {

/// As in 870 for sm_87, in rising order.
constexpr std::array built_architectures{__CUDA_ARCH_LIST__};

int architecture_of(int device) {
  return 100 * attribute_of(device, cudaDevAttrComputeCapabilityMajor) +
         10 * attribute_of(device, cudaDevAttrComputeCapabilityMinor);
}

std::string explain_missing_code(int device) {
  const int wanted = architecture_of(device) / 10;
  return concat("this build has no code for sm_", wanted, "; build densefold with ", wanted,
                " in CMAKE_CUDA_ARCHITECTURES");
}

}  // namespace

// Machine code runs on later devices of its generation, and the newest PTX on any later device.
std::string why_no_kernels(int device) {
  const int own = architecture_of(device);
  const auto is_compatible = [own](int built) { return built <= own && built / 100 == own / 100; };
  const bool may_run =
      own >= built_architectures.back() || std::ranges::any_of(built_architectures, is_compatible);
  return may_run ? "" : explain_missing_code(device);
}

void load_a_kernel(int device) {
  cudaFuncAttributes attributes{};
  const cudaError_t status = cudaFuncGetAttributes(&attributes, smallest_kernel());
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction) {
    dismiss(status);
    fail<backend_error>("the backend cuda:", device,
                        " is unavailable: ", explain_missing_code(device));
  }
  check(status, "load a kernel");
}

}  // namespace densefold::detail::cuda
