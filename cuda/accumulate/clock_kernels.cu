// Finds the clock at the start of each tile of a chunk, by the scan that tile.cuh describes.

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "cuda/accumulate/tile.cuh"

namespace densefold::detail::cuda {
namespace {

__device__ event_clock clock_before(const event_chunk& chunk, const stream_state& state) {
  return chunk.starts_clock ? event_clock::starting_at(chunk.events.t[0]) : state.clock;
}

/// Writes each tile's summary (its effect on a clock) where the clock after that tile will go.
__global__ void __launch_bounds__(block_threads)
    summarise_tiles_kernel(const __grid_constant__ event_chunk chunk, event_rules rules,
                           const stream_state* state, tile_start* tile_starts) {
  using block_reduce = cub::BlockReduce<event_clock, block_threads>;
  __shared__ block_reduce::TempStorage storage;
  __shared__ tile_times times;

  const tile events(chunk);
  std::int64_t previous_us = 0;
  if (threadIdx.x == 0) {
    previous_us = blockIdx.x == 0 ? clock_before(chunk, *state).previous_us
                                  : chunk.events.t[events.first() - 1];
  }
  previous_us = times.load(events, chunk.events.t, previous_us);
  const bool is_sorted = __syncthreads_and(times.is_segment_sorted(previous_us, rules)) != 0;
  const std::int64_t last_us = times[tile_events - 1];
  const event_clock whole = is_sorted
                                ? event_clock::starting_at(last_us)
                                : block_reduce(storage).Reduce(
                                      times.summarise_segment(previous_us, rules), chain_clocks{});
  if (threadIdx.x != 0) return;
  tile_starts[blockIdx.x].is_sorted = is_sorted;
  tile_starts[blockIdx.x + 1].clock = whole;
}

/// Scans the tiles' summaries into clocks. There are few enough for one block.
__global__ void __launch_bounds__(block_threads)
    scan_tiles_kernel(const __grid_constant__ event_chunk chunk, stream_state* state,
                      tile_start* tile_starts) {
  constexpr unsigned tiles_per_thread = 8;
  constexpr event_clock no_events{INT64_MIN, 0, 0};
  using block_scan = cub::BlockScan<event_clock, block_threads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ block_scan::TempStorage storage;

  const event_clock start = clock_before(chunk, *state);
  const auto tiles = static_cast<unsigned>(chunk.tiles());
  for (unsigned done = 0; done < tiles; done += tiles_per_thread * block_threads) {
    const unsigned first = done + threadIdx.x * tiles_per_thread;
    event_clock summaries[tiles_per_thread];
    event_clock summary = no_events;
#pragma unroll
    for (unsigned i = 0; i < tiles_per_thread; ++i) {
      summaries[i] = first + i < tiles ? tile_starts[first + i + 1].clock : no_events;
      summary = chain_clocks{}(summary, summaries[i]);
    }
    event_clock clock;
    block_scan(storage).ExclusiveScan(summary, clock, done == 0 ? start : tile_starts[done].clock,
                                      chain_clocks{});
#pragma unroll
    for (unsigned i = 0; i < tiles_per_thread; ++i) {
      clock = chain_clocks{}(clock, summaries[i]);
      if (first + i < tiles) tile_starts[first + i + 1].clock = clock;
    }
    __syncthreads();
  }
  if (threadIdx.x != 0) return;
  tile_starts[0].clock = start;
  tile_starts[tiles].is_sorted = 0;
  state->clock = tile_starts[tiles].clock;
  if (chunk.starts_clock) state->first_us = start.previous_us;
}

}  // namespace

void find_tile_starts(gpu& device, const event_chunk& chunk, const event_rules& rules,
                      stream_state* state, tile_start* tile_starts) {
  launch(device, summarise_tiles_kernel, chunk.tiles(), chunk, rules, state, tile_starts);
  launch(device, scan_tiles_kernel, 1, chunk, state, tile_starts);
}

}  // namespace densefold::detail::cuda
