// The runtime's functions for devices and errors.
#include <cuda_runtime_api.h>

#include <cstring>
#include <utility>

#include "cuda_emulator/hooks.hpp"
#include "machine.hpp"

using namespace cuda_emulator;

namespace {

bool exists(const machine& gpu, int device) { return device >= 0 && device < gpu.config.devices; }

struct error_text {
  cudaError_t error;
  const char* name;
  const char* description;
};

error_text text_of(cudaError_t error) {
  constexpr error_text texts[] = {
      {cudaSuccess, "cudaSuccess", "no error"},
      {cudaErrorInvalidValue, "cudaErrorInvalidValue", "invalid argument"},
      {cudaErrorMemoryAllocation, "cudaErrorMemoryAllocation", "out of memory"},
      {cudaErrorInitializationError, "cudaErrorInitializationError", "initialization error"},
      {cudaErrorInvalidConfiguration, "cudaErrorInvalidConfiguration", "invalid launch size"},
      {cudaErrorInsufficientDriver, "cudaErrorInsufficientDriver", "the driver is too old"},
      {cudaErrorNoDevice, "cudaErrorNoDevice", "no device"},
      {cudaErrorInvalidDevice, "cudaErrorInvalidDevice", "invalid device ordinal"},
      {cudaErrorInvalidResourceHandle, "cudaErrorInvalidResourceHandle", "invalid handle"},
      {cudaErrorIllegalAddress, "cudaErrorIllegalAddress", "illegal memory access"},
      {cudaErrorLaunchOutOfResources, "cudaErrorLaunchOutOfResources", "too few resources"},
  };
  for (const error_text& text : texts) {
    if (text.error == error) return text;
  }
  return {error, "cudaErrorUnknown", "an error that the emulator never raises"};
}

}  // namespace

cudaError_t cudaDriverGetVersion(int* version) {
  machine& gpu = machine::instance();
  const std::scoped_lock locked(gpu.lock);
  *version = gpu.config.has_driver ? CUDART_VERSION : 0;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  return runtime_call([&](machine& gpu) {
    *count = gpu.config.devices;
    return cudaSuccess;
  });
}

cudaError_t cudaGetDevice(int* device) {
  return runtime_call([&](machine&) {
    *device = this_host_thread().device;
    return cudaSuccess;
  });
}

cudaError_t cudaSetDevice(int device) {
  return runtime_call([&](machine& gpu) {
    if (!exists(gpu, device)) return cudaErrorInvalidDevice;
    this_host_thread().device = device;
    return cudaSuccess;
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return runtime_call([&](machine& gpu) {
    if (!exists(gpu, device)) return cudaErrorInvalidDevice;
    *properties = {};
    std::strcpy(properties->name, "CUDA emulator");
    properties->major = 9;
    properties->totalGlobalMem = gpu.config.device_bytes;
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return runtime_call([&](machine& gpu) {
    if (attribute != cudaDevAttrConcurrentManagedAccess) fail("that attribute is not modelled");
    if (!exists(gpu, device)) return cudaErrorInvalidDevice;
    *value = gpu.config.can_oversubscribe ? 1 : 0;
    return cudaSuccess;
  });
}

cudaError_t cudaGetLastError() {
  runtime_call([](machine&) { return cudaSuccess; });
  return std::exchange(this_host_thread().last_error, cudaSuccess);
}

const char* cudaGetErrorName(cudaError_t error) { return text_of(error).name; }

const char* cudaGetErrorString(cudaError_t error) { return text_of(error).description; }
