#include "cuda/runtime/status.hpp"

#include "base/errors.hpp"

namespace densefold::detail::cuda {
namespace {

std::string_view advice_for(cudaError_t status) {
  switch (status) {
    case cudaErrorAssert:
    case cudaErrorECCUncorrectable:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalAddress:
    case cudaErrorIllegalInstruction:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorLaunchTimeout:
    case cudaErrorMisalignedAddress:
      return ". CUDA cannot be used again until the process restarts; the cpu backend still can";
    case cudaErrorNoKernelImageForDevice:
      return ". Build densefold with this GPU in CMAKE_CUDA_ARCHITECTURES";
    case cudaErrorInitializationError:
      return ". If this process was forked after CUDA had started, spawn it instead";
    default: return "";
  }
}

}  // namespace

std::string describe(cudaError_t status) {
  return concat(cudaGetErrorString(status), " (", cudaGetErrorName(status), ")",
                advice_for(status));
}

void throw_failure(cudaError_t status, std::string_view action) {
  dismiss(status);
  const std::string message = concat("cuda: cannot ", action, ": ", describe(status));
  if (status == cudaErrorMemoryAllocation) throw limit_error(message);
  throw backend_error(message);
}

}  // namespace densefold::detail::cuda
