#include "cuda_access.hpp"

#include "cuda/runtime/driver.hpp"
#include "cuda/runtime/stream.hpp"

namespace densefold::python {

namespace cuda = detail::cuda;

std::shared_ptr<void> make_cuda_stream(int device) {
  cuda::start_device(device);
  std::shared_ptr<cuda::stream> owner;
  call_on_device(device, [&] { owner = std::make_shared<cuda::stream>(); });
  const auto destroy = [owner, device](void*) mutable {
    if (cuda::is_forked()) return;
    const cuda::device_scope scope(device);
    owner.reset();
  };
  return {owner->get(), destroy};
}

void follow_device(void* cuda_stream, int device) {
  call_on_device(device, [&] {
    const cuda::stream follower(static_cast<cudaStream_t>(cuda_stream));
    // A graph cannot depend on work outside it. Whoever launches the graph must put it in order.
    if (follower.is_capturing()) return;
    const cuda::marker now;
    now.mark_whole_device();
    follower.follow(now);
  });
}

void call_on_device(int device, const std::function<void()>& call) {
  cuda::require_not_forked();
  const cuda::device_scope scope(device);
  scope.require_entered();
  call();
}

}  // namespace densefold::python
