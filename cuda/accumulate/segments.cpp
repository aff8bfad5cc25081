#include "cuda/accumulate/segments.hpp"

#include <algorithm>

#include "cuda/runtime/trace.hpp"

namespace densefold::detail::cuda {
namespace {

bool suits_shared_memory(const gpu& device, const job_operation& job, const event_load& load,
                         std::uint64_t num_segments) {
  // Every band reads all of its slice's events, so many bands cost more than atomics in L2.
  constexpr std::uint64_t max_bands = 6;
  // A few blocks leave the device idle, and are still the quickest for so little work each.
  constexpr std::uint64_t few_events = std::uint64_t{8} * tile_events;
  constexpr std::uint64_t few_values = 1 << 17;
  const bool is_plain = !job.is_hats() && !job.has_map && !load.has_fractions && !job.perturbs &&
                        (!job.has_finisher() || job.finish.finisher == finisher::stack_polarities);
  if (device.cells() != gpu_cells::automatic || !is_plain || load.most_in_a_segment > UINT32_MAX) {
    return false;
  }
  const std::uint64_t bands = bands_in_shared_memory(device, job.cells);
  const std::uint64_t runs = carries_over(job.cells.accumulator) ? 1 : job.slices_each();
  const bool fills_device = num_segments * runs * bands >= device.multiprocessors() / 2;
  const bool is_even = load.most_in_a_segment <= 8 * load.usual_in_a_segment || job.has_windows;
  const bool is_little = load.most_in_a_segment / runs <= few_events &&
                         job.slices_each() / runs * job.cells.values() / bands <= few_values;
  return bands <= max_bands && ((fills_device && is_even) || is_little);
}

}  // namespace

segment_kernels::segment_kernels(const gpu& device, const job_operation& job,
                                 const event_load& load, std::uint64_t num_segments)
    : num_slices_(job.slices_each()) {
  if (job.length == 0 || suits_shared_memory(device, job, load, num_segments)) return;
  const accumulator kind = job.cells.accumulator;
  has_narrow_cells_ = device.cells() != gpu_cells::wide &&
                      (kind == accumulator::net ||
                       (kind == accumulator::count && load.most_in_a_segment <= UINT32_MAX));
  plane_bytes_ = job.is_hats() ? hats_plane_bytes(job)
                               : num_slices_ * job.cells.values() * (has_narrow_cells_ ? 4 : 8);
  plain_cells_ = num_slices_ * plain_cells_of(job);
  if (job.finish.finisher == finisher::normalize) {
    num_tiles_ = divide_up(job.segment_values(), moments::tile_size);
  }
}

std::uint64_t segment_kernels::segment_bytes() const {
  return num_slices_ * sizeof(planned_slice) + plane_bytes_ + plain_cells_ * sizeof(std::uint64_t) +
         num_tiles_ * sizeof(moments);
}

void segment_kernels::arrange(arrangement& memory, std::uint64_t num_segments,
                              segment_pass& pass) const {
  pass.num_slices = pass.ring_size = num_slices_;
  pass.has_narrow_cells = has_narrow_cells_;
  pass.planned = memory.take<planned_slice>(num_segments * num_slices_);
  pass.planes = memory.take<std::byte>(num_segments * plane_bytes_);
  pass.plain_planes = memory.take<std::uint64_t>(num_segments * plain_cells_);
  pass.tile_moments = memory.take<moments>(num_segments * num_tiles_);
}

void segment_kernels::run(gpu& device, const segment_pass& pass, const event_load& load,
                          const group_index& index) const {
  const trace_range range("make segments");
  plan_segments(device, pass);
  if (plane_bytes_ == 0) return accumulate_in_shared_memory(device, pass);

  device.work().zero(pass.planes, pass.num_segments * plane_bytes_);
  device.work().zero(pass.plain_planes, pass.num_segments * plain_cells_ * sizeof(std::uint64_t));
  const auto blocks_of = [&](std::uint64_t block_events) {
    return blocks_for_each_slice(pass.num_segments * num_slices_,
                                 pass.num_segments * load.usual_in_a_segment,
                                 load.most_in_a_segment, block_events);
  };
  const job_operation& job = pass.job;
  if (job.is_hats()) {
    pair_events(device, pass, index, blocks_of(block_threads));
    return finish_patches(device, pass);
  }
  if (load.has_fractions) splat_events(device, pass, blocks_of(block_threads));
  if (load.has_integers) {
    (job.perturbs ? scatter_perturbed : scatter_events)(device, pass, blocks_of(tile_events));
  }
  finish_planes(device, pass, num_slices_);
}

// The host does not know how the events fall. So each slice gets enough blocks for twice its share,
// and more while the grid is small. A block that finds no events ends at once.
std::uint64_t blocks_for_each_slice(std::uint64_t num_slices, std::uint64_t usual_events,
                                    std::uint64_t most_events, std::uint64_t block_events) {
  constexpr std::uint64_t small_grid = 1024;
  constexpr std::uint64_t large_grid = 1 << 22;
  const std::uint64_t grid =
      std::clamp(2 * divide_up(usual_events, block_events), small_grid, large_grid);
  return std::max<std::uint64_t>(
      std::min(divide_up(grid, num_slices), divide_up(most_events, block_events)), 1);
}

}  // namespace densefold::detail::cuda
