// Turns the integer cells of closed planes into output values.

#include "base/types.hpp"
#include "cuda/accumulate/kernels.hpp"
#include "cuda/runtime/kernel.cuh"

namespace densefold::detail::cuda {
namespace {

constexpr unsigned cells_per_thread = 8;
constexpr unsigned cells_per_block = cells_per_thread * block_threads;

template <class Out>
struct count_finisher {
  bool wraps;
  stream_state* state;

  __device__ Out operator()(std::uint64_t cell) const {
    if (const std::uint64_t excess = excess_count<Out>(cell, wraps); excess > 0) {
      atomicAdd(as_atomic(&state->saturated), excess);
    }
    return finish_count<Out>(cell, wraps);
  }
};

template <class Out>
struct weighted_finisher {
  std::int64_t span;

  __device__ Out operator()(std::uint64_t cell) const {
    return finish_weighted<Out>(static_cast<std::int64_t>(cell), span);
  }
};

template <class Out>
struct latest_finisher {
  using combine = maximum;
  double tau_us;

  __device__ Out operator()(std::uint64_t cell, const slice& own) const {
    return cell == 0 ? Out{} : finish_latest<Out>(time_in(cell), own, tau_us);
  }
};

struct net_finisher {
  using combine = sum;
  bool wraps;
  std::int32_t cutoff;

  __device__ std::int8_t operator()(std::uint64_t cell, const slice&) const {
    return finish_net(static_cast<std::int32_t>(cell), wraps, cutoff);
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
    loaded[i] = cells[portable::min(first + i * block_threads, count - 1)];
  }
#pragma unroll
  for (unsigned i = 0; i < cells_per_thread; ++i) {
    const std::uint64_t index = first + i * block_threads;
    if (index < count) output[index] = finish(loaded[i]);
  }
}

/// One thread takes a cell through all the planes, since each output depends on those before it.
template <class Out, class Finisher>
__global__ void __launch_bounds__(block_threads)
    finish_carried_kernel(const __grid_constant__ closed_planes planes, std::uint32_t plane_cells,
                          Finisher finish, Out* output) {
  const std::uint32_t cell = blockIdx.x * block_threads + threadIdx.x;
  if (cell >= plane_cells) return;
  std::uint64_t so_far = planes.carried != nullptr ? planes.carried[cell] : 0;
  std::uint64_t upcoming = planes.cells[cell];
  for (std::uint64_t k = 0, index = cell; k < planes.count; ++k, index += plane_cells) {
    so_far = typename Finisher::combine()(so_far, upcoming);
    if (k + 1 < planes.count) upcoming = planes.cells[index + plane_cells];
    output[index] = finish(so_far, planes.slices[planes.first_output + k]);
  }
  if (planes.carried != nullptr) planes.carried[cell] = so_far;
}

/// The same for `recent`. A plane's times are all newer than the carried ones, and displace them.
template <class Out>
__global__ void __launch_bounds__(block_threads)
    finish_recent_kernel(const __grid_constant__ closed_planes planes,
                         const __grid_constant__ accumulate_operation op, Out* output) {
  const std::uint32_t cell = blockIdx.x * block_threads + threadIdx.x;
  if (cell >= op.cells()) return;
  const std::uint64_t layer = op.cells();
  std::uint64_t* const held = planes.carried + cell;
  for (std::uint64_t k = 0; k < planes.count; ++k, output += op.values()) {
    const std::uint64_t* const fresh = planes.cells + k * op.values() + cell;
    std::uint32_t num_fresh = 0;
    while (num_fresh < op.depth && fresh[num_fresh * layer] != 0) ++num_fresh;
    for (std::uint32_t rank = op.depth; rank-- > 0;) {
      const std::uint64_t stamp =
          rank < num_fresh ? fresh[rank * layer] : held[(rank - num_fresh) * layer];
      if (num_fresh > 0) held[rank * layer] = stamp;
      const std::int64_t time_us = stamp == 0 ? INT64_MIN : time_in(stamp);
      output[recent_place(op, cell, rank)] =
          to_output<Out>(log(recency(time_us, planes.slices[planes.first_output + k])));
    }
  }
}

template <class Out, class Finisher>
void finish_cells(gpu& device, const std::uint64_t* cells, std::uint64_t count, Finisher finish,
                  void* output) {
  launch(device, finish_cells_kernel<Out, Finisher>, divide_up(count, cells_per_block), cells,
         count, finish, static_cast<Out*>(output));
}

}  // namespace

void finish_sums(gpu& device, const std::uint64_t* sums, std::uint64_t count, std::int64_t span,
                 dtype type, void* output) {
  visit_float_output(type, [&]<class Out>(Out) {
    finish_cells<Out>(device, sums, count, weighted_finisher<Out>{span}, output);
  });
}

void finish_planes(gpu& device, const accumulate_operation& op, const closed_planes& planes,
                   stream_state* state, void* output) {
  const std::uint64_t count = planes.count * op.cells();
  const std::uint64_t blocks = divide_up(op.cells(), block_threads);
  const auto finish_carried = [&]<class Out, class Finisher>(Out, Finisher finish) {
    launch(device, finish_carried_kernel<Out, Finisher>, blocks, planes, op.cells(), finish,
           static_cast<Out*>(output));
  };
  switch (op.accumulator) {
    case accumulator::count:
      return visit_output(op.output_type, [&]<class Out>(Out) {
        finish_cells<Out>(device, planes.cells, count, count_finisher<Out>{op.wraps, state},
                          output);
      });
    case accumulator::weighted:
      return finish_sums(device, planes.cells, count, op.span, op.output_type, output);
    case accumulator::net: return finish_carried(std::int8_t{}, net_finisher{op.wraps, op.cutoff});
    case accumulator::latest:
      return visit_float_output(op.output_type, [&]<class Out>(Out type) {
        finish_carried(type, latest_finisher<Out>{op.tau_us});
      });
    case accumulator::recent:
      return visit_float_output(op.output_type, [&]<class Out>(Out) {
        launch(device, finish_recent_kernel<Out>, blocks, planes, op, static_cast<Out*>(output));
      });
  }
}

}  // namespace densefold::detail::cuda
