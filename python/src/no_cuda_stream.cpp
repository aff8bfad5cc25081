// Stands in for cuda_stream.cpp in a build without CUDA, where no GPU is ever usable.

#include "cuda_stream.hpp"
#include "densefold/error.hpp"

namespace densefold::python {

std::shared_ptr<void> make_cuda_stream(int) { throw backend_error("built without CUDA"); }

}  // namespace densefold::python
