#pragma once

// What the exchange of arrays through DLPack needs of CUDA.

#include <functional>
#include <memory>

namespace densefold::python {

/// A `cudaStream_t`. DLPack's producers make it wait for their work, so nothing waits on the host,
/// or for a stream that has nothing to do with the call. Throws if the GPU cannot be used.
std::shared_ptr<void> make_cuda_stream(int device);

/// Holds the stream's later work until the device has done all that it has now, on any stream.
void follow_device(void* cuda_stream, int device);

/// Makes the device current for one call.
void call_on_device(int device, const std::function<void()>& call);

}  // namespace densefold::python
