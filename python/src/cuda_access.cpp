#include "cuda_access.hpp"

#include "cuda/runtime/driver.hpp"
#include "cuda/runtime/stream.hpp"

namespace densefold::python {

namespace cuda = detail::cuda;

namespace {

/// Keeps `owner` for as long as `handle`, and then destroys it with its device current.
std::shared_ptr<void> owned_on(int device, void* handle, std::shared_ptr<void> owner) {
  const auto destroy = [owner = std::move(owner), device](void*) mutable {
    if (cuda::is_forked()) return;
    const cuda::device_scope scope(device);
    owner.reset();
  };
  return {handle, destroy};
}

}  // namespace

std::shared_ptr<void> make_cuda_stream(int device) {
  cuda::start_device(device);
  std::shared_ptr<cuda::stream> owner;
  call_on_device(device, [&] { owner = std::make_shared<cuda::stream>(); });
  return owned_on(device, owner->get(), owner);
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

std::shared_ptr<void> mark_stream(void* cuda_stream, int device) {
  std::shared_ptr<cuda::marker> mark;
  call_on_device(device, [&] {
    mark = std::make_shared<cuda::marker>();
    cuda::stream(static_cast<cudaStream_t>(cuda_stream)).mark(*mark);
  });
  return owned_on(device, mark.get(), mark);
}

void follow_mark(void* cuda_stream, int device, const void* mark) {
  call_on_device(device, [&] {
    const cuda::stream follower(static_cast<cudaStream_t>(cuda_stream));
    if (!follower.is_capturing()) follower.follow(*static_cast<const cuda::marker*>(mark));
  });
}

bool is_capturing(void* cuda_stream, int device) {
  const cuda::device_scope scope(device);
  return cuda::stream(static_cast<cudaStream_t>(cuda_stream)).is_capturing();
}

void call_on_device(int device, const std::function<void()>& call) {
  cuda::require_not_forked();
  const cuda::device_scope scope(device);
  scope.require_entered();
  call();
}

}  // namespace densefold::python
