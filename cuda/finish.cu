// The finishers of dispatch/operations/finish.hpp. Each thread takes one place in a plane.

#include "base/types.hpp"
#include "cuda/engines.hpp"
#include "cuda/runtime/kernel.cuh"
#include "cuda/runtime/staging.hpp"

namespace densefold::detail::cuda {
namespace {

__global__ void __launch_bounds__(block_threads)
    stack_polarities_kernel(const __grid_constant__ finish_operation op, const std::uint8_t* counts,
                            std::uint8_t* output) {
  const std::uint64_t i = thread_index();
  if (i >= op.plane_size) return;
  for (std::uint64_t plane = 0; plane < op.planes; ++plane) {
    output[plane * op.plane_size + i] =
        portable::min(counts[op.source_of(plane) * op.plane_size + i], op.cutoff);
  }
}

/// The type is chosen in the kernel, since there are too many to compile one for each.
__device__ bool is_positive(const field_reader& counts, std::uint64_t i) {
  return counts.type == dtype::float64
             ? load_unaligned<double>(counts.first + i * counts.stride) > 0
             : counts.real_at(i) > 0;
}

template <class Out>
__global__ void __launch_bounds__(block_threads)
    pack_bits_kernel(const __grid_constant__ finish_operation op, field_reader counts,
                     Out* output) {
  const std::uint64_t i = thread_index();
  if (i >= op.plane_size) return;
  for (std::uint64_t plane = 0; plane < op.planes; ++plane) {
    float total = 0;
    for (std::uint32_t m = 0; m < op.bits; ++m) {
      if (is_positive(counts, (plane * op.bits + m) * op.plane_size + i)) total += op.bit_value(m);
    }
    output[plane * op.plane_size + i] = to_output<Out>(total / op.all_bits());
  }
}

/// Each block sums one tile, and each thread one of the tile's `moments::lanes`.
template <class Real>
__global__ void __launch_bounds__(block_threads)
    moments_kernel(const Real* values, std::uint64_t size, moments* tiles) {
  static_assert(moments::lanes == block_threads);
  __shared__ moments lanes[block_threads];
  const std::uint64_t first = std::uint64_t{blockIdx.x} * moments::tile_size;
  const std::uint64_t end = portable::min(first + moments::tile_size, size);
  moments own{};
  for (std::uint64_t i = first + threadIdx.x; i < end; i += block_threads) {
    own += moments::of(values[i]);
  }
  lanes[threadIdx.x] = own;
  __syncthreads();
  if (threadIdx.x != 0) return;
  moments total{};
  for (const moments& lane : lanes) total += lane;
  tiles[blockIdx.x] = total;
}

template <class Real, class Out>
__global__ void __launch_bounds__(block_threads)
    normalize_kernel(const Real* values, std::uint64_t size, normaliser rule, Out* output) {
  const std::uint64_t i = thread_index();
  if (i < size) output[i] = to_output<Out>(rule(values[i]));
}

/// For every finisher but `normalize`, which uses the two functions below.
void finish_values(gpu& device, const finish_operation& op, const void* input, void* output) {
  const std::uint64_t blocks = divide_up(op.plane_size, block_threads);
  if (op.finisher == finisher::stack_polarities) {
    return launch(device, stack_polarities_kernel, blocks, op,
                  static_cast<const std::uint8_t*>(input), static_cast<std::uint8_t*>(output));
  }
  const field_reader counts{static_cast<const std::byte*>(input), size_of(op.input_type),
                            op.input_type};
  visit_float_output(op.output_type, [&]<class Out>(Out) {
    launch(device, pack_bits_kernel<Out>, blocks, op, counts, static_cast<Out*>(output));
  });
}

void find_moments(gpu& device, const finish_operation& op, const void* input, moments* tiles) {
  visit_float(op.input_type, [&]<class Real>(Real) {
    launch(device, moments_kernel<Real>, divide_up(op.plane_size, moments::tile_size),
           static_cast<const Real*>(input), op.plane_size, tiles);
  });
}

void normalize_values(gpu& device, const finish_operation& op, const normaliser& rule,
                      const void* input, void* output) {
  visit_float_output(op.output_type, [&]<class Out>(Out) {
    using real = normalized_from<Out>;
    launch(device, normalize_kernel<real, Out>, divide_up(op.plane_size, block_threads),
           static_cast<const real*>(input), op.plane_size, rule, static_cast<Out*>(output));
  });
}

}  // namespace

void finish_engine::run(const finish_operation& op, buffers arguments, const input& in, outcome&) {
  const bool normalizes = op.finisher == finisher::normalize;
  const std::uint64_t num_tiles = normalizes ? divide_up(op.plane_size, moments::tile_size) : 0;
  moments* tiles = nullptr;
  const staged_call call(device_, "a whole tensor", arguments, in,
                         [&](arrangement& memory) { tiles = memory.take<moments>(num_tiles); });
  const void* values = call.in.parts[0].data;
  void* output = call.arguments[finish_operation::output].data;
  if (normalizes) {
    find_moments(device_, op, values, tiles);
    auto* found = tile_scratch_.reserve<moments>(num_tiles, device_.costs());
    device_.download(found, tiles, num_tiles * sizeof *tiles);
    device_.wait_for_work();
    normalize_values(device_, op, normaliser::from(found, num_tiles, op.is_sample), values, output);
  } else {
    finish_values(device_, op, values, output);
  }
  call.finish();
}

}  // namespace densefold::detail::cuda
