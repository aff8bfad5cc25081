#include <algorithm>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "cuda/events/clock.cuh"

namespace densefold::detail::cuda {
namespace {

__device__ event_clock clock_before(const event_chunk& chunk, const stream_state& state) {
  return chunk.starts_clock ? event_clock::starting_at(chunk.events.t[0]) : state.clock;
}

/// Writes what each tile does to a clock, in the place of the clock after that tile.
__global__ void __launch_bounds__(block_threads)
    summarise_tiles_kernel(const __grid_constant__ event_chunk chunk, events::input_rules rules,
                           const stream_state* state, event_clock* tile_clocks) {
  using block_reduce = cub::BlockReduce<event_clock, block_threads>;
  __shared__ block_reduce::TempStorage storage;
  __shared__ tile_times times;

  const tile events(chunk);
  std::int64_t previous_us = 0;
  if (threadIdx.x == 0) {
    previous_us = blockIdx.x == 0 ? clock_before(chunk, *state).previous_us
                                  : chunk.events.t[events.first() - 1];
  }
  const event_clock run = times.load(events, chunk.events.t, previous_us, rules);
  const event_clock whole = block_reduce(storage).Reduce(run, chain_clocks{});
  if (threadIdx.x == 0) tile_clocks[blockIdx.x + 1] = whole;
}

/// Turns those summaries into clocks. There are few enough for one block.
__global__ void __launch_bounds__(block_threads)
    scan_tiles_kernel(const __grid_constant__ event_chunk chunk, stream_state* state,
                      event_clock* tile_clocks) {
  using block_scan = cub::BlockScan<event_clock, block_threads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ block_scan::TempStorage storage;

  const event_clock start = clock_before(chunk, *state);
  const std::uint64_t tiles = chunk.tiles();
  const std::uint64_t share = divide_up(tiles, block_threads);
  const std::uint64_t begin = std::min(threadIdx.x * share, tiles);
  const std::uint64_t end = std::min(begin + share, tiles);
  event_clock* const after = tile_clocks + 1;

  event_clock run{INT64_MIN, 0, 0};
  for (std::uint64_t i = begin; i < end; ++i) run = chain_clocks{}(run, after[i]);
  event_clock clock;
  block_scan(storage).ExclusiveScan(run, clock, start, chain_clocks{});
  for (std::uint64_t i = begin; i < end; ++i) after[i] = clock = chain_clocks{}(clock, after[i]);

  __syncthreads();
  if (threadIdx.x != 0) return;
  tile_clocks[0] = start;
  state->clock = tile_clocks[tiles];
  if (chunk.starts_clock) state->first_us = start.previous_us;
}

__device__ __forceinline__ void raise_to_largest(const tile& events, const field_reader& field,
                                                 std::uint64_t* largest) {
  using block_reduce = cub::BlockReduce<std::int64_t, block_threads>;
  __shared__ block_reduce::TempStorage storage;
  striped_values values;
  events.load(field, values);
  std::int64_t most = 0;
#pragma unroll
  for (const std::int64_t value : values) most = std::max(most, value);
  most = block_reduce(storage).Reduce(most, maximum{});
  if (threadIdx.x == 0) atomicMax(as_atomic(largest), most);
  __syncthreads();
}

__global__ void __launch_bounds__(block_threads)
    find_extent_kernel(const __grid_constant__ event_chunk chunk, stream_state* state) {
  const tile events(chunk);
  raise_to_largest(events, chunk.events.x, &state->max_x);
  raise_to_largest(events, chunk.events.y, &state->max_y);
}

}  // namespace

void find_tile_clocks(gpu& device, const event_chunk& chunk, const events::input_rules& rules,
                      stream_state* state, event_clock* tile_clocks) {
  launch(device, summarise_tiles_kernel, chunk.tiles(), chunk, rules, state, tile_clocks);
  launch(device, scan_tiles_kernel, 1, chunk, state, tile_clocks);
}

void find_extent(gpu& device, const event_chunk& chunk, stream_state* state) {
  launch(device, find_extent_kernel, chunk.tiles(), chunk, state);
}

}  // namespace densefold::detail::cuda
