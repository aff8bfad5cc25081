#include "cuda/runtime/trace.hpp"

// NVTX is a package of its own, which a toolkit may have been installed without.
#if __has_include(<nvtx3/nvToolsExt.h>)

#include <nvtx3/nvToolsExt.h>

namespace densefold::detail::cuda {
namespace {

nvtxDomainHandle_t trace_domain() {
  static const nvtxDomainHandle_t domain = nvtxDomainCreateA("densefold");
  return domain;
}

}  // namespace

trace_range::trace_range(const char* name) noexcept {
  nvtxEventAttributes_t attributes{};
  attributes.version = NVTX_VERSION;
  attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
  attributes.message.ascii = name;
  nvtxDomainRangePushEx(trace_domain(), &attributes);
}

trace_range::~trace_range() { nvtxDomainRangePop(trace_domain()); }

}  // namespace densefold::detail::cuda

#else

namespace densefold::detail::cuda {

trace_range::trace_range(const char* /*name*/) noexcept {}

trace_range::~trace_range() = default;

}  // namespace densefold::detail::cuda

#endif
