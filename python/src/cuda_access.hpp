#pragma once

// What the exchange of arrays through DLPack needs of CUDA.

#include <functional>
#include <memory>

namespace densefold::python {

/// Makes a `cudaStream_t`. DLPack's producers make that stream wait for their work, so neither the
/// host nor unrelated streams are involved. Throws if the GPU cannot be used.
std::shared_ptr<void> make_cuda_stream(int device);

/// Makes the stream's later work wait for all that is now queued on the device, on any stream.
void follow_device(void* cuda_stream, int device);

/// Marks the end of the work that is now queued on the stream.
std::shared_ptr<void> mark_stream(void* cuda_stream, int device);
/// Makes the stream's later work wait for that.
void follow_mark(void* cuda_stream, int device, const void* mark);

/// Whether the stream's work would go into a graph.
bool is_capturing(void* cuda_stream, int device);

/// Makes the device current for one call.
void call_on_device(int device, const std::function<void()>& call);

}  // namespace densefold::python
