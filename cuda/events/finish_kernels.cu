#include <algorithm>

#include "core/visit_dtype.hpp"
#include "cuda/events/kernels.hpp"
#include "cuda/runtime/kernel.cuh"

namespace densefold::detail::cuda {
namespace {

constexpr unsigned cells_per_thread = 8;
constexpr unsigned cells_per_block = cells_per_thread * block_threads;

template <class Out>
__global__ void __launch_bounds__(block_threads)
    finish_counts_kernel(const std::uint64_t* cells, std::uint64_t count, Out* output) {
  const std::uint64_t first = std::uint64_t{blockIdx.x} * cells_per_block + threadIdx.x;
  std::uint64_t loaded[cells_per_thread];
#pragma unroll
  for (unsigned i = 0; i < cells_per_thread; ++i) {
    loaded[i] = cells[std::min(first + i * block_threads, count - 1)];
  }
#pragma unroll
  for (unsigned i = 0; i < cells_per_thread; ++i) {
    const std::uint64_t index = first + i * block_threads;
    if (index < count) output[index] = finish_count<Out>(loaded[i]);
  }
}

template <class Out>
struct weighted_follower {
  using cell = weight_pair;
  std::int64_t span;

  __device__ Out operator()(std::uint64_t& carried, cell sums, const slice&) const {
    const auto total = static_cast<std::int64_t>(carried + sums.own);
    carried = sums.next;
    return finish_weighted<Out>(total, span);
  }
};

template <class Out>
struct latest_follower {
  using cell = std::uint64_t;
  double tau_us;

  __device__ Out operator()(std::uint64_t& carried, cell latest, const slice& own) const {
    carried = std::max(carried, latest);
    return carried == 0 ? 0 : finish_latest<Out>(time_in(carried), own, tau_us);
  }
};

/// A thread follows one cell through the planes, since each output takes from those before it.
template <class Out, class Follower>
__global__ void __launch_bounds__(block_threads)
    follow_cells_kernel(const __grid_constant__ closed_planes planes, std::uint32_t plane_cells,
                        Follower follow, Out* output) {
  const std::uint32_t cell = blockIdx.x * block_threads + threadIdx.x;
  if (cell >= plane_cells) return;
  const auto* const cells = reinterpret_cast<const typename Follower::cell*>(planes.cells);
  std::uint64_t carried = planes.carried != nullptr ? planes.carried[cell] : 0;
  auto upcoming = cells[cell];
  for (std::uint64_t k = 0, index = cell; k < planes.count; ++k, index += plane_cells) {
    const auto own = upcoming;
    if (k + 1 < planes.count) upcoming = cells[index + plane_cells];
    output[index] = follow(carried, own, planes.slices[planes.first_output + k]);
  }
  if (planes.carried != nullptr) planes.carried[cell] = carried;
}

template <class Out, class Follower>
void follow_cells(gpu& device, const closed_planes& planes, std::uint32_t plane_cells,
                  Follower follow, void* output) {
  launch(device, follow_cells_kernel<Out, Follower>, divide_up(plane_cells, block_threads), planes,
         plane_cells, follow, static_cast<Out*>(output));
}

}  // namespace

void finish_planes(gpu& device, const accumulate_operation& op, const closed_planes& planes,
                   void* output) {
  const std::uint64_t count = planes.count * op.cells();
  switch (op.accumulator) {
    case accumulator::count:
      return visit_dtype(op.output_type, [&]<class Out>(Out) {
        launch(device, finish_counts_kernel<Out>, divide_up(count, cells_per_block), planes.cells,
               count, static_cast<Out*>(output));
      });
    case accumulator::weighted:
      return visit_float(op.output_type, [&]<class Out>(Out) {
        follow_cells<Out>(device, planes, op.cells(), weighted_follower<Out>{op.span}, output);
      });
    case accumulator::latest:
      return visit_float(op.output_type, [&]<class Out>(Out) {
        follow_cells<Out>(device, planes, op.cells(), latest_follower<Out>{op.tau_us}, output);
      });
  }
}

}  // namespace densefold::detail::cuda
