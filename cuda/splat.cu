// Voxel grids whose weights are spread over pixels. A thread takes one event with fractional
// coordinates at a time, or one pixel that a map moves.

#include "cuda/accumulate/tile.cuh"

namespace densefold::detail::cuda {
namespace {

__device__ spreader spreader_of(const segment_pass& pass, const device_sample& from) {
  return {{pass.job.cells.sensor, from.remap, from.table}, pass.job.footprint};
}

__device__ auto adding_to(std::uint64_t* plane) {
  return [plane](std::int32_t pixel, std::int64_t share) {
    if (share != 0) atomicAdd(as_atomic(plane + pixel), share);
  };
}

__global__ void __launch_bounds__(block_threads)
    rectify_kernel(const __grid_constant__ segment_pass pass, unsigned num_slices,
                   unsigned blocks_each) {
  const unsigned segment = blockIdx.x / blocks_each / num_slices;
  const unsigned k = blockIdx.x / blocks_each % num_slices;
  const std::uint32_t cell = blockIdx.x % blocks_each * block_threads + threadIdx.x;
  if (cell >= pass.plain_cells()) return;
  const std::uint64_t place = pass.plane_number(segment, pass.first_slice + k);
  const auto sum = static_cast<std::int64_t>(pass.plain_planes[place * pass.plain_cells() + cell]);
  if (sum == 0) return;
  const rectifier rule{spreader_of(pass, pass.samples[pass.place_of(segment).sample]), pass.map};
  const std::uint32_t own_pixels = rule.mover.sensor.width * rule.mover.sensor.height;
  const bool is_second = cell >= own_pixels;
  const std::uint64_t first = place * pass.plane_cells() + (is_second ? rule.pixels() : 0);
  rule.move(is_second ? cell - own_pixels : cell,
            finish_weighted<double>(sum, pass.planned[segment * pass.num_slices + k].span),
            adding_to(reinterpret_cast<std::uint64_t*>(pass.planes) + first));
}

__global__ void __launch_bounds__(block_threads, 2)
    splat_kernel(const __grid_constant__ segment_pass pass, unsigned blocks_each) {
  const unsigned number = blockIdx.x / blocks_each;
  const planned_slice& own = pass.planned[number];
  if (!own.is_splat) return;
  const std::uint64_t segment = number / pass.num_slices;
  const std::uint64_t k = pass.first_slice + number % pass.num_slices;
  const std::uint64_t index = pass.place_of(segment).sample;
  const device_sample& from = pass.samples[index];
  const slice_grid grid{
      .origin = own.origin, .length = own.span, .parts = own.scale, .size = pass.job.slices_each()};
  const splatter splat = splatter_for(spreader_of(pass, from), from.off_is_negative,
                                      pass.job.cells.channels, grid, from.events);
  auto* const planes = reinterpret_cast<std::uint64_t*>(pass.planes);
  std::uint64_t* const own_plane = planes + pass.plane_of(segment, k);
  std::uint64_t* const next_plane = planes + pass.plane_of(segment, k + 1);
  const auto spread = [&](std::uint64_t i, std::int64_t time_us) {
    const splatter::point at = splat.point_of(i);
    const std::int64_t p = from.events.p[i];
    for (unsigned next = 0; next <= unsigned{own.has_next}; ++next) {
      std::uint64_t* const plane = next == 0 ? own_plane : next_plane;
      splat.spread(at, splat.weight_of(time_us, p, static_cast<std::int64_t>(k + next)),
                   adding_to(plane + splat.first_cell_of(p)));
    }
  };
  for_each_event(own, sample_times(pass, index), blockIdx.x % blocks_each, blocks_each, spread);
}

}  // namespace

void rectify_planes(gpu& device, const segment_pass& pass, std::uint64_t num_slices) {
  const std::uint64_t blocks_each = divide_up(pass.plain_cells(), block_threads);
  launch(device, rectify_kernel, pass.num_segments * num_slices * blocks_each, pass,
         static_cast<unsigned>(num_slices), static_cast<unsigned>(blocks_each));
}

void splat_events(gpu& device, const segment_pass& pass, std::uint64_t blocks_each) {
  launch(device, splat_kernel, pass.num_segments * pass.num_slices * blocks_each, pass,
         static_cast<unsigned>(blocks_each));
}

}  // namespace densefold::detail::cuda
