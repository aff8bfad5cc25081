/// A stand-in with Thrust's signatures, for only the uses that the backend makes of it.
#pragma once

#include <cuda_runtime_api.h>

#include <stdexcept>

namespace thrust {

class error_code {
 public:
  explicit error_code(cudaError_t status) : status_(status) {}

  int value() const { return status_; }

 private:
  cudaError_t status_;
};

class system_error : public std::runtime_error {
 public:
  explicit system_error(cudaError_t status)
      : std::runtime_error(cudaGetErrorName(status)), code_(status) {}

  const error_code& code() const noexcept { return code_; }

 private:
  error_code code_;
};

}  // namespace thrust
