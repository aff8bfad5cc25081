#include "cuda_stream.hpp"

#include "cuda/runtime/driver.hpp"
#include "cuda/runtime/stream.hpp"

namespace densefold::python {

std::shared_ptr<void> make_cuda_stream(int device) {
  const detail::cuda::device_scope scope(device);
  scope.require_entered();
  const auto owner = std::make_shared<detail::cuda::stream>();
  return {owner, owner->get()};
}

}  // namespace densefold::python
