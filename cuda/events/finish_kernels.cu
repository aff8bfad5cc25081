#include <algorithm>

#include "core/visit_dtype.hpp"
#include "cuda/events/kernels.hpp"
#include "cuda/runtime/kernel.cuh"

namespace densefold::detail::cuda {
namespace {

constexpr unsigned cells_per_thread = 8;
constexpr unsigned cells_per_block = cells_per_thread * block_threads;

template <class Out>
struct count_finisher {
  __device__ Out operator()(std::uint64_t cell) const { return finish_count<Out>(cell); }
};

template <class Out>
struct weighted_finisher {
  std::int64_t span;

  __device__ Out operator()(std::uint64_t cell) const {
    return finish_weighted<Out>(static_cast<std::int64_t>(cell), span);
  }
};

template <class Out, class Finisher>
__global__ void __launch_bounds__(block_threads)
    finish_cells_kernel(const std::uint64_t* cells, std::uint64_t count, Finisher finish,
                        Out* output) {
  const std::uint64_t first = std::uint64_t{blockIdx.x} * cells_per_block + threadIdx.x;
  std::uint64_t loaded[cells_per_thread];
#pragma unroll
  for (unsigned i = 0; i < cells_per_thread; ++i) {
    loaded[i] = cells[std::min(first + i * block_threads, count - 1)];
  }
#pragma unroll
  for (unsigned i = 0; i < cells_per_thread; ++i) {
    const std::uint64_t index = first + i * block_threads;
    if (index < count) output[index] = finish(loaded[i]);
  }
}

/// A thread follows one cell through the planes, since each output remembers those before it.
template <class Out>
__global__ void __launch_bounds__(block_threads)
    finish_latest_kernel(const __grid_constant__ closed_planes planes, std::uint32_t plane_cells,
                         double tau_us, Out* output) {
  const std::uint32_t cell = blockIdx.x * block_threads + threadIdx.x;
  if (cell >= plane_cells) return;
  std::uint64_t latest = planes.carried != nullptr ? planes.carried[cell] : 0;
  std::uint64_t upcoming = planes.cells[cell];
  for (std::uint64_t k = 0, index = cell; k < planes.count; ++k, index += plane_cells) {
    latest = std::max(latest, upcoming);
    if (k + 1 < planes.count) upcoming = planes.cells[index + plane_cells];
    const slice& own = planes.slices[planes.first_output + k];
    output[index] = latest == 0 ? 0 : finish_latest<Out>(time_in(latest), own, tau_us);
  }
  if (planes.carried != nullptr) planes.carried[cell] = latest;
}

template <class Out, class Finisher>
void finish_cells(gpu& device, const std::uint64_t* cells, std::uint64_t count, Finisher finish,
                  void* output) {
  launch(device, finish_cells_kernel<Out, Finisher>, divide_up(count, cells_per_block), cells,
         count, finish, static_cast<Out*>(output));
}

}  // namespace

void finish_planes(gpu& device, const accumulate_operation& op, const closed_planes& planes,
                   void* output) {
  const std::uint64_t count = planes.count * op.cells();
  switch (op.accumulator) {
    case accumulator::count:
      return visit_dtype(op.output_type, [&]<class Out>(Out) {
        finish_cells<Out>(device, planes.cells, count, count_finisher<Out>{}, output);
      });
    case accumulator::weighted:
      return visit_float(op.output_type, [&]<class Out>(Out) {
        finish_cells<Out>(device, planes.cells, count, weighted_finisher<Out>{op.span}, output);
      });
    case accumulator::latest:
      return visit_float(op.output_type, [&]<class Out>(Out) {
        launch(device, finish_latest_kernel<Out>, divide_up(op.cells(), block_threads), planes,
               op.cells(), op.tau_us, static_cast<Out*>(output));
      });
  }
}

}  // namespace densefold::detail::cuda
