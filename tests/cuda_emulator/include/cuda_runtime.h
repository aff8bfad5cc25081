/// Takes the place of the toolkit's <cuda_runtime.h>, so that a host compiler can build and run
/// CUDA source. Types and prototypes come from the real <cuda_runtime_api.h>: a wrong signature is
/// a compile error, and a call that is not modelled is a link error.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <vector>

#include "cuda_emulator/hooks.hpp"
#include "cuda_emulator/intrinsics.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names.
#undef __global__
#undef __device__
#undef __host__
#undef __launch_bounds__
#undef __grid_constant__
#undef __shared__
#define __global__
#define __device__
#define __host__
#define __launch_bounds__(...)
#define __grid_constant__
// Blocks run one at a time, so `static` would do. `thread_local` gathers the variables into a
// segment that the emulator can find and poison.
#define __shared__ thread_local
// The architectures that the kernels are compiled for.
#define __CUDA_ARCH_LIST__ 900
// NOLINTEND(bugprone-reserved-identifier)

// Dynamic shared memory must be declared with this name and C linkage:
//     extern "C" __shared__ __align__(16) std::byte dynamic_shared_bytes[];
// The macro turns that array into a pointer to one, which the emulator sets for each block.
#define dynamic_shared_bytes (*cuda_emulator_dynamic_shared)

namespace cuda_emulator {

/// Appends each word of `argument` that could hold a pointer.
template <class parameter>
void append_words([[maybe_unused]] parameter argument, std::vector<std::uintptr_t>& words) {
  static_assert(std::is_trivially_copyable_v<parameter>,
                "a kernel's arguments are copied as bytes");
  if constexpr (alignof(parameter) >= alignof(void*) && !std::is_arithmetic_v<parameter>) {
#if __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(&argument);
#else
    // Padding may hold stale pointers.
    if (!std::has_unique_object_representations_v<parameter>) return;
#endif
    const std::size_t count = sizeof(parameter) / alignof(void*);
    words.resize(words.size() + count);
    std::memcpy(&words[words.size() - count], static_cast<const void*>(&argument),
                sizeof(parameter));
  }
}

}  // namespace cuda_emulator

template <class... parameters>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, void (*kernel)(parameters...)) {
  return cudaFuncGetAttributes(attributes, reinterpret_cast<const void*>(kernel));
}

template <class... parameters>
cudaError_t cudaFuncSetAttribute(void (*kernel)(parameters...), cudaFuncAttribute attribute,
                                 int value) {
  return cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel), attribute, value);
}

template <class... parameters>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(parameters...),
                               std::type_identity_t<parameters>... arguments) {
  std::vector<std::uintptr_t> words;
  (cuda_emulator::append_words(arguments, words), ...);
  return cuda_emulator::launch(*config, reinterpret_cast<const void*>(kernel), words,
                               [=] { kernel(arguments...); });
}
