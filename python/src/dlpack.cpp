// The steps of DLPack's protocol that Python cannot take by itself.

#include <nanobind/stl/optional.h>

#include <cstdint>

#include "bindings.hpp"
#include "cuda_access.hpp"
#include "dispatch/backends.hpp"
#include "gil.hpp"

namespace densefold::python {
namespace {

/// How DLPack's `DLManagedTensorVersioned` begins.
struct versioned_tensor {
  static constexpr const char* capsule_name = "dltensor_versioned";
  static constexpr std::uint64_t is_copied = 2;

  std::uint32_t major, minor;
  void* manager;
  void (*deleter)(versioned_tensor*);
  std::uint64_t flags;
};

/// A capsule from before DLPack 1.0 has no flags.
void mark_as_copy(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), versioned_tensor::capsule_name) == 0) return;
  void* const tensor = PyCapsule_GetPointer(capsule.ptr(), versioned_tensor::capsule_name);
  static_cast<versioned_tensor*>(tensor)->flags |= versioned_tensor::is_copied;
}

void* as_stream(std::uintptr_t handle) {
  return reinterpret_cast<void*>(handle);  // NOLINT(performance-no-int-to-ptr)
}

nb::object call_on_gpu(int gpu, const nb::callable& function) {
  nb::object result;
  call_on_device(gpu, [&] { result = function(); });
  return result;
}

}  // namespace

void bind_dlpack(nb::module_& module) {
  using namespace nb::literals;
  module.def("mark_as_copy", &mark_as_copy, "capsule"_a);
  module.def("current_gpu", &detail::current_cuda_device, nb::call_guard<gil_released>());
  module.def("call_on_gpu", &call_on_gpu, "gpu"_a, "function"_a);
  module.def(
      "follow_gpu", [](std::uintptr_t stream, int gpu) { follow_device(as_stream(stream), gpu); },
      "stream"_a, "gpu"_a, nb::call_guard<gil_released>(),
      "Holds the stream's later work until the GPU has done all that it has now.");
  module.def(
      "wait_for_stream",
      [](std::uintptr_t stream) {
        detail::wait_for_caller({.cuda_stream = as_stream(stream)}, false);
      },
      "stream"_a, nb::call_guard<gil_released>(),
      "One of the current GPU. 0 is its default stream.");
}

}  // namespace densefold::python
