// Turns the integer cells of planes into output values. The finishers read the cells too, so
// nothing lies between the planes and the output.

#include "cuda/accumulate/output.cuh"
#include "cuda/accumulate/tile.cuh"

namespace densefold::detail::cuda {
namespace {

constexpr unsigned cells_per_thread = 8;
constexpr unsigned cells_per_block = cells_per_thread * block_threads;

__device__ std::uint64_t cell_at(const segment_pass& pass, std::uint64_t i) {
  if (pass.has_narrow_cells) return reinterpret_cast<const std::uint32_t*>(pass.planes)[i];
  return reinterpret_cast<const std::uint64_t*>(pass.planes)[i];
}

/// The grid has `blocks_each` blocks for each of the first `num_outputs` outputs of every segment.
struct output_block {
  __device__ output_block(unsigned num_outputs, unsigned blocks_each)
      : segment(blockIdx.x / blocks_each / num_outputs),
        output(blockIdx.x / blocks_each % num_outputs),
        part(blockIdx.x % blocks_each) {}

  unsigned segment;
  unsigned output;
  unsigned part;
};

template <accumulator Kind>
__global__ void __launch_bounds__(block_threads)
    finish_cells_kernel(const __grid_constant__ segment_pass pass, unsigned num_slices,
                        unsigned blocks_each) {
  const output_block own(num_slices, blocks_each);
  const std::uint64_t plane = pass.plane_of(own.segment, pass.first_slice + own.output);
  const std::uint32_t size = pass.job.cells.cells();
  const std::uint32_t first = own.part * cells_per_block + threadIdx.x;
  std::uint64_t loaded[cells_per_thread];
#pragma unroll
  for (unsigned i = 0; i < cells_per_thread; ++i) {
    loaded[i] = cell_at(pass, plane + portable::min(first + i * block_threads, size - 1));
  }
  const slice_writer out(pass, own.segment, own.output);
#pragma unroll
  for (unsigned i = 0; i < cells_per_thread; ++i) {
    const std::uint32_t cell = first + i * block_threads;
    if (cell < size) out.write<Kind>(cell, loaded[i]);
  }
}

/// One thread takes a cell through all the planes, since each output depends on those before it. A
/// sweep's last plane is left with the result, for its next pass.
template <accumulator Kind>
__global__ void __launch_bounds__(block_threads)
    finish_carried_kernel(const __grid_constant__ segment_pass pass, unsigned num_slices,
                          unsigned blocks_each) {
  using combine = std::conditional_t<Kind == accumulator::latest, maximum, sum>;
  const output_block own(1, blocks_each);
  const std::uint32_t cell = own.part * block_threads + threadIdx.x;
  if (cell >= pass.job.cells.cells()) return;
  const auto place_in = [&](std::uint64_t k) { return pass.plane_of(own.segment, k) + cell; };
  std::uint64_t so_far = pass.first_slice > 0 ? cell_at(pass, place_in(pass.first_slice - 1)) : 0;
  std::uint64_t upcoming = cell_at(pass, place_in(pass.first_slice));
  for (unsigned k = 0; k < num_slices; ++k) {
    so_far = combine()(so_far, upcoming);
    if (k + 1 < num_slices) upcoming = cell_at(pass, place_in(pass.first_slice + k + 1));
    slice_writer(pass, own.segment, k).write<Kind>(cell, so_far);
  }
  if (pass.is_stream && !pass.has_narrow_cells) {
    reinterpret_cast<std::uint64_t*>(pass.planes)[place_in(pass.first_slice + num_slices - 1)] =
        so_far;
  }
}

/// The same for `recent`. A plane's own times are all newer than those of the plane before, which
/// fill its empty layers.
__global__ void __launch_bounds__(block_threads)
    finish_recent_kernel(const __grid_constant__ segment_pass pass, unsigned num_slices,
                         unsigned blocks_each) {
  const accumulate_rule& rule = pass.job.cells;
  const output_block own(1, blocks_each);
  const std::uint32_t cell = own.part * block_threads + threadIdx.x;
  if (cell >= rule.cells()) return;
  const std::uint64_t layer = rule.cells();
  auto* const cells = reinterpret_cast<std::uint64_t*>(pass.planes) + cell;
  for (std::uint64_t k = pass.first_slice; k < pass.first_slice + num_slices; ++k) {
    std::uint64_t* const fresh = cells + pass.plane_of(own.segment, k);
    const std::uint64_t* older = k > 0 ? cells + pass.plane_of(own.segment, k - 1) : nullptr;
    const slice_writer out(pass, own.segment, k - pass.first_slice);
    for (std::uint32_t rank = 0; rank < rule.depth; ++rank) {
      std::uint64_t stamp = fresh[rank * layer];
      if (stamp == 0 && older != nullptr) {
        fresh[rank * layer] = stamp = *older;
        older += layer;
      }
      out.write<accumulator::recent>(recent_place(rule, cell, rank), stamp);
    }
  }
}

__global__ void __launch_bounds__(block_threads)
    pack_planes_kernel(const __grid_constant__ segment_pass pass, unsigned num_frames,
                       unsigned blocks_each) {
  const finishing& rule = pass.job.finish;
  const output_block own(num_frames, blocks_each);
  const std::uint32_t cell = own.part * block_threads + threadIdx.x;
  if (cell >= pass.plane_cells()) return;
  float total = 0;
  for (std::uint32_t m = 0; m < rule.bits; ++m) {
    const std::uint64_t k = std::uint64_t{own.output} * rule.bits + m;
    if (cell_at(pass, pass.plane_of(own.segment, k) + cell) != 0) total += rule.bit_value(m);
  }
  const std::uint64_t first =
      pass.output_of(pass.place_of(own.segment), own.output * pass.plane_cells());
  store_real(rule.output_type, pass.output, first + cell, total / rule.all_bits());
}

/// Calls `visit(i, value)` for the thread's values of the block's tile of a voxel grid, which are
/// those of one of the tile's `moments::lanes`.
template <class Visitor>
__device__ __forceinline__ void for_each_voxel(const segment_pass& pass, const output_block& own,
                                               const Visitor& visit) {
  static_assert(moments::lanes == block_threads);
  const planned_slice& first_slice = pass.planned[own.segment * pass.num_slices];
  const std::uint64_t planes = pass.plane_of(own.segment, 0);
  const std::uint64_t first = std::uint64_t{own.part} * moments::tile_size;
  const std::uint64_t end = portable::min(first + moments::tile_size, pass.job.segment_values());
  for (std::uint64_t i = first + threadIdx.x; i < end; i += block_threads) {
    const std::uint64_t cell = cell_at(pass, planes + i);
    const double value = cell == 0 ? 0 : weight_in(pass, first_slice, cell);
    visit(i, pass.job.cells.output_type == dtype::float64 ? value : to_output<float>(value));
  }
}

__global__ void __launch_bounds__(block_threads)
    find_moments_kernel(const __grid_constant__ segment_pass pass, unsigned, unsigned num_tiles) {
  __shared__ moments lanes[block_threads];
  moments own{};
  for_each_voxel(pass, {1, num_tiles},
                 [&](std::uint64_t, double value) { own += moments::of(value); });
  lanes[threadIdx.x] = own;
  __syncthreads();
  if (threadIdx.x != 0) return;
  moments total{};
  for (const moments& lane : lanes) total += lane;
  pass.tile_moments[blockIdx.x] = total;
}

__global__ void __launch_bounds__(block_threads)
    normalize_kernel(const __grid_constant__ segment_pass pass, unsigned, unsigned num_tiles) {
  __shared__ double mean;
  __shared__ double scale;
  const finishing& finish = pass.job.finish;
  const output_block own(1, num_tiles);
  if (threadIdx.x == 0) {
    const moments* const tiles = pass.tile_moments + std::uint64_t{own.segment} * num_tiles;
    const normaliser found = normaliser::from(tiles, num_tiles, finish.is_sample);
    mean = found.mean;
    scale = found.scale;
  }
  __syncthreads();
  const normaliser rule{mean, scale};
  const segment_place at = pass.place_of(own.segment);
  for_each_voxel(pass, own, [&](std::uint64_t i, double value) {
    store_real(finish.output_type, pass.output, pass.output_of(at, i), rule(value));
  });
}

}  // namespace

void finish_planes(gpu& device, const segment_pass& pass, std::uint64_t num_slices) {
  const job_operation& job = pass.job;
  const auto finish = [&](auto kernel, std::uint64_t outputs_each, std::uint64_t blocks_each,
                          std::uint64_t num_outputs) {
    launch(device, kernel, pass.num_segments * outputs_each * blocks_each, pass,
           static_cast<unsigned>(num_outputs), static_cast<unsigned>(blocks_each));
  };
  if (job.has_map) rectify_planes(device, pass, num_slices);
  const std::uint64_t cell_blocks = divide_up(job.cells.cells(), block_threads);
  if (job.finish.finisher == finisher::pack_bits) {
    const std::uint64_t frames = num_slices / job.finish.bits;
    return finish(pack_planes_kernel, frames, cell_blocks, frames);
  }
  if (job.finish.finisher == finisher::normalize) {
    const std::uint64_t tiles = divide_up(job.segment_values(), moments::tile_size);
    finish(find_moments_kernel, 1, tiles, 1);
    return finish(normalize_kernel, 1, tiles, 1);
  }
  visit_accumulator(job.cells.accumulator, [&](auto kind) {
    constexpr accumulator known = decltype(kind)::value;
    if constexpr (known == accumulator::recent) {
      finish(finish_recent_kernel, 1, cell_blocks, num_slices);
    } else if constexpr (carries_over(known)) {
      finish(finish_carried_kernel<known>, 1, cell_blocks, num_slices);
    } else {
      finish(finish_cells_kernel<known>, num_slices, divide_up(job.cells.cells(), cells_per_block),
             num_slices);
    }
  });
}

}  // namespace densefold::detail::cuda
