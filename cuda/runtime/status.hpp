#pragma once

#include <cuda_runtime_api.h>

#include <string>
#include <string_view>

namespace densefold::detail::cuda {

/// CUDA's words and name for an error, and what to do about it if that is known.
std::string describe(cudaError_t status);

/// Throws `limit_error` if memory ran out, else `backend_error`. `action` completes "cannot ...".
[[noreturn]] void throw_failure(cudaError_t status, std::string_view action);

inline void check(cudaError_t status, std::string_view action) {
  if (status != cudaSuccess) throw_failure(status, action);
}

/// For a failure that cannot be reported, or has been: keeps it from the next cudaGetLastError.
inline void dismiss(cudaError_t status) noexcept {
  if (status != cudaSuccess) cudaGetLastError();
}

}  // namespace densefold::detail::cuda
