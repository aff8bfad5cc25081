#include "cuda/runtime/driver_api.hpp"

#include "cuda/runtime/status.hpp"

namespace densefold::detail::cuda {
namespace {

/// Converts to the type of any function, as CUDA `version` declared it.
struct entry_point {
  explicit entry_point(const char* name, [[maybe_unused]] unsigned version = 12000) {
#if CUDART_VERSION >= 12050
    dismiss(cudaGetDriverEntryPointByVersion(name, &address, version, cudaEnableDefault));
#else
    dismiss(cudaGetDriverEntryPoint(name, &address, cudaEnableDefault));
#endif
  }

  template <class Function>
  operator Function*() const {
    return reinterpret_cast<Function*>(address);
  }

  void* address = nullptr;
};

}  // namespace

const driver_api& driver() {
  static const driver_api functions{
      .get_device = entry_point("cuDeviceGet"),
      .get_primary_context_state = entry_point("cuDevicePrimaryCtxGetState"),
      .retain_primary_context = entry_point("cuDevicePrimaryCtxRetain"),
      .release_primary_context = entry_point("cuDevicePrimaryCtxRelease"),
      .get_current_context = entry_point("cuCtxGetCurrent"),
      .push_context = entry_point("cuCtxPushCurrent"),
      .pop_context = entry_point("cuCtxPopCurrent"),
      .get_pointer_attributes = entry_point("cuPointerGetAttributes"),
      .record_context_event = entry_point("cuCtxRecordEvent", 12050)};
  return functions;
}

}  // namespace densefold::detail::cuda
