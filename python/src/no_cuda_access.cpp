// Stands in for cuda_access.cpp in a build without CUDA, where no GPU is ever usable.

#include "base/errors.hpp"
#include "cuda_access.hpp"
#include "dispatch/backends.hpp"

namespace densefold::python {
namespace {

[[noreturn]] void refuse_gpu() {
  detail::fail<backend_error>("the cuda backend is unavailable: ",
                              detail::probe_cuda_backend().detail);
}

}  // namespace

std::shared_ptr<void> make_cuda_stream(int) { refuse_gpu(); }
void follow_device(void*, int) { refuse_gpu(); }
std::shared_ptr<void> mark_stream(void*, int) { refuse_gpu(); }
void follow_mark(void*, int, const void*) { refuse_gpu(); }
bool is_capturing(void*, int) { refuse_gpu(); }
void call_on_device(int, const std::function<void()>&) { refuse_gpu(); }

}  // namespace densefold::python
