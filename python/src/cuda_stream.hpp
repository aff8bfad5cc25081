#pragma once

#include <memory>

namespace densefold::python {

/// A `cudaStream_t` on a GPU that is known to be usable. DLPack's producers make it wait for their
/// work, so nothing waits on the host, or for a stream that has nothing to do with the call.
std::shared_ptr<void> make_cuda_stream(int device);

}  // namespace densefold::python
