#pragma once

// The functions of CUDA's driver that the runtime has no equal of. They are looked up, and not
// linked, so that a program starts on a machine without a driver.

#include <cuda.h>

namespace densefold::detail::cuda {

struct driver_api {
  decltype(&cuDeviceGet) get_device;
  decltype(&cuDevicePrimaryCtxGetState) get_primary_context_state;
  decltype(&cuDevicePrimaryCtxRetain) retain_primary_context;
  decltype(&cuDevicePrimaryCtxRelease) release_primary_context;
  decltype(&cuCtxGetCurrent) get_current_context;
  decltype(&cuCtxPushCurrent) push_context;
  decltype(&cuCtxPopCurrent) pop_context;
  /// Unlike cudaPointerGetAttributes, it makes no context on the current device.
  decltype(&cuPointerGetAttributes) get_pointer_attributes;
  /// cuCtxRecordEvent. Null before CUDA 12.5.
  CUresult (*record_context_event)(CUcontext, CUevent);
};

/// Only after a device has been found.
const driver_api& driver();

}  // namespace densefold::detail::cuda
