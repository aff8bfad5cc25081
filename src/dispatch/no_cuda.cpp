// Stands in for cuda/ in a build without it.

#include "base/errors.hpp"
#include "dispatch/backends.hpp"

namespace densefold::detail {

backend_info probe_cuda_backend() {
  return {"cuda", false,
          "built without CUDA; install the toolkit and build with DENSEFOLD_CUDA=ON"};
}

std::unique_ptr<device_backend> open_cuda_backend(backend_settings, int) {
  fail<backend_error>("the cuda backend is unavailable: ", probe_cuda_backend().detail);
}

bool has_cuda_started() noexcept { return false; }

std::optional<int> current_cuda_device() { return std::nullopt; }

memory_kind locate_memory(const void*, memory_kind label, std::optional<int>&) { return label; }

bool wait_for_caller(const context_options&, bool) { return false; }

}  // namespace densefold::detail
