/// A stand-in with Thrust's signatures, for only the uses that the backend makes of it.
#pragma once

#include <thrust/system_error.h>

#include <type_traits>

#include "cuda_emulator/device_wide.hpp"

namespace thrust::cuda {

/// Queues an algorithm on a stream, and does not wait for it.
class nosync_policy {
 public:
  nosync_policy on(cudaStream_t stream) const {
    nosync_policy chosen;
    chosen.stream_ = stream;
    return chosen;
  }

  /// Not part of Thrust: for the other stand-ins.
  template <class... parameters>
  void emulate(void (*kernel)(parameters...), std::type_identity_t<parameters>... arguments) const {
    const cudaError_t status = cuda_emulator::launch_algorithm(stream_, kernel, arguments...);
    if (status != cudaSuccess) throw system_error(status);
  }

 private:
  cudaStream_t stream_ = nullptr;
};

inline constexpr nosync_policy par_nosync;

}  // namespace thrust::cuda
