// Finds what kind of memory a caller's pointer is in, and waits until the host may touch it.

#include <array>

#include "base/errors.hpp"
#include "base/streamed.hpp"
#include "cuda/runtime/driver.hpp"
#include "cuda/runtime/memory.hpp"
#include "cuda/runtime/stream.hpp"
#include "dispatch/backends.hpp"
#include "dispatch/buffer.hpp"

namespace densefold::detail {
namespace cuda {
namespace {

struct pointer_place {
  memory_kind memory;
  int device;
};

std::optional<pointer_place> look_up(const void* data) {
  std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  unsigned type = 0;
  unsigned is_managed = 0;
  int device = 0;
  std::array<void*, 3> answers{&type, &is_managed, &device};
  if (driver().get_pointer_attributes(attributes.size(), attributes.data(), answers.data(),
                                      reinterpret_cast<CUdeviceptr>(data)) != CUDA_SUCCESS) {
    return std::nullopt;
  }
  if (is_managed != 0) return {{memory_kind::managed, device}};
  if (type == CU_MEMORYTYPE_DEVICE) return {{memory_kind::device, device}};
  return {{type == CU_MEMORYTYPE_HOST ? memory_kind::pinned : memory_kind::host, device}};
}

/// As on a Jetson or on Grace Hopper, where other libraries call the host's memory the GPU's.
bool shares_host_memory(int device) {
  return attribute_of(device, cudaDevAttrIntegrated) != 0 ||
         attribute_of(device, cudaDevAttrPageableMemoryAccessUsesHostPageTables) != 0;
}

bool is_true_of(memory_kind label, memory_kind actual) {
  if (is_pageable(label)) return actual != memory_kind::device;
  return label == actual || (label == memory_kind::device && actual == memory_kind::managed);
}

}  // namespace
}  // namespace cuda

memory_kind locate_memory(const void* data, memory_kind label, std::optional<int>& device) {
  if (!has_cuda_started()) {
    if (is_pageable(label)) return label;
    const cuda::device_probe devices = cuda::count_devices();
    if (devices.is_forked && label == memory_kind::managed) {
      fail<backend_error>("cuda: ", devices.why_none);
    }
    if (devices.count == 0) return label;
  }
  const std::optional<cuda::pointer_place> actual = cuda::look_up(data);
  if (!actual) return label;
  if (!cuda::is_true_of(label, actual->memory)) {
    const bool is_on_host = is_pageable(actual->memory) || actual->memory == memory_kind::pinned;
    const int reader = device.value_or(current_cuda_device().value_or(0));
    if (is_on_host && label != memory_kind::pinned && cuda::shares_host_memory(reader)) {
      // Memory that counts as pinned is waited for and read in place. A Jetson can read only
      // memory that really is pinned.
      return cuda::reads_in_place(reader, actual->memory) ? memory_kind::pinned : actual->memory;
    }
    fail<argument_error>("cuda: the data at ", streamed(data), " is said to be in ",
                         to_string(label), " memory, but is in ", to_string(actual->memory),
                         " memory");
  }
  if (actual->memory == memory_kind::device) {
    if (device && *device != actual->device) {
      fail<argument_error>("cuda: the data at ", streamed(data), " is on device ", actual->device,
                           ", but the context uses device ", *device,
                           "; open \"cuda:", actual->device, "\"");
    }
    device = actual->device;
  }
  return actual->memory == memory_kind::host ? label : actual->memory;
}

bool wait_for_caller(const context_options& options, bool touches_managed) {
  const std::optional<int> current = current_cuda_device();
  if (!current) return false;
  const int device = options.cuda_device.value_or(*current);
  const bool is_default_stream = options.cuda_stream.value_or(nullptr) == nullptr;
  if (is_default_stream && !cuda::has_context(device)) return false;

  const cuda::device_scope scope(device);
  scope.require_entered();
  const cuda::stream callers = cuda::callers_stream(options);
  callers.require_not_capturing();
  if (touches_managed && !cuda::can_oversubscribe(device)) {
    cuda::check(cudaDeviceSynchronize(), "finish the device's work");
  } else {
    callers.wait();
  }
  return true;
}

}  // namespace densefold::detail
