// Makes a voxel grid from events that are already on the GPU, in the program's own memory and on
// its own stream.

#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/sequence.h>

#include <densefold/densefold.hpp>
#include <iostream>
#include <span>

namespace df = densefold;

template <class T>
std::span<T> span_of(thrust::device_vector<T>& values) {
  return {thrust::raw_pointer_cast(values.data()), values.size()};
}

float sum_of_voxel_grid(cudaStream_t stream) {
  auto gpu = df::context::open("cuda", {.cuda_stream = stream});

  // A thousand ON events, one in each microsecond and each column.
  constexpr int count = 1000;
  thrust::device_vector<std::int64_t> t(count);
  thrust::device_vector<std::uint16_t> x(count), y(count, 0);
  thrust::device_vector<std::int8_t> p(count, 1);
  thrust::sequence(thrust::cuda::par.on(stream), t.begin(), t.end());
  thrust::sequence(thrust::cuda::par.on(stream), x.begin(), x.end());

  // The call starts after the work that is queued on the stream, and nothing is copied.
  const df::events::view events = df::events::from_columns(span_of(t), span_of(x), span_of(y),
                                                           span_of(p), df::memory_kind::device);
  thrust::device_vector<float> grid(5 * count);
  df::events::voxel_grid_into(
      gpu, events, {.sensor = {count, 1}, .bins = 5},
      {span_of(grid).data(), {5, 1, count}, df::dtype::float32, df::memory_kind::device});
  return thrust::reduce(thrust::cuda::par.on(stream), grid.begin(), grid.end());
}

int main() {
  cudaStream_t stream = nullptr;
  if (const cudaError_t status = cudaStreamCreate(&stream); status != cudaSuccess) {
    std::cerr << "No GPU: " << cudaGetErrorString(status) << '\n';
    return 1;
  }
  std::cout << "The grid sums to " << sum_of_voxel_grid(stream) << '\n';
  cudaStreamDestroy(stream);
}
