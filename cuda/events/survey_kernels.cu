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
  const bool is_sorted = __syncthreads_and(times.is_run_sorted(previous_us, rules)) != 0;
  const std::int64_t last_us = times[tile_events - 1];
  const event_clock whole =
      is_sorted
          ? event_clock::starting_at(last_us)
          : block_reduce(storage).Reduce(times.summarise_run(previous_us, rules), chain_clocks{});
  if (threadIdx.x != 0) return;
  tile_starts[blockIdx.x].is_sorted = is_sorted;
  tile_starts[blockIdx.x + 1].clock = whole;
}

/// Turns those summaries into clocks. There are few enough for one block.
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
    event_clock run = no_events;
#pragma unroll
    for (unsigned i = 0; i < tiles_per_thread; ++i) {
      summaries[i] = first + i < tiles ? tile_starts[first + i + 1].clock : no_events;
      run = chain_clocks{}(run, summaries[i]);
    }
    event_clock clock;
    block_scan(storage).ExclusiveScan(run, clock, done == 0 ? start : tile_starts[done].clock,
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

/// Called by the whole block. Only thread 0 gets the result.
__device__ __forceinline__ std::int64_t largest_in(const tile& events, const field_reader& field) {
  using block_reduce = cub::BlockReduce<std::int64_t, block_threads>;
  __shared__ block_reduce::TempStorage storage;
  striped_values values;
  events.load(field, values);
  std::int64_t most = INT64_MIN;
#pragma unroll
  for (const std::int64_t value : values) most = portable::max(most, value);
  most = block_reduce(storage).Reduce(most, maximum{});
  __syncthreads();
  return most;
}

__global__ void __launch_bounds__(block_threads)
    find_latest_kernel(const __grid_constant__ event_chunk chunk, event_rules rules,
                       stream_state* state) {
  const tile events(chunk);
  const field_reader& times = chunk.events.t;
  if (chunk.starts_clock && blockIdx.x == 0 && threadIdx.x == 0) state->first_us = times[0];
  // If jumps are errors, nothing before an event is later than it by more than the largest
  // backstep. So only the tiles near the end can hold the maximum.
  const std::int64_t own_end_us = times[events.first() + events.size() - 1];
  const std::int64_t end_us = times[chunk.events.count - 1];
  if (rules.time_jump == events::on_time_jump::error && end_us > own_end_us &&
      is_further_ahead(end_us, own_end_us, rules.max_backstep_us)) {
    return;
  }
  const std::int64_t latest_us = largest_in(events, times);
  if (threadIdx.x == 0) atomicMax(as_atomic(&state->max_t), unsigned_time(latest_us));
}

__global__ void __launch_bounds__(block_threads)
    find_extent_kernel(const __grid_constant__ event_chunk chunk, stream_state* state) {
  const tile events(chunk);
  const std::int64_t x = largest_in(events, chunk.events.x);
  const std::int64_t y = largest_in(events, chunk.events.y);
  if (threadIdx.x != 0) return;
  if (x > 0) atomicMax(as_atomic(&state->max_x), x);
  if (y > 0) atomicMax(as_atomic(&state->max_y), y);
}

}  // namespace

void find_tile_starts(gpu& device, const event_chunk& chunk, const event_rules& rules,
                      stream_state* state, tile_start* tile_starts) {
  launch(device, summarise_tiles_kernel, chunk.tiles(), chunk, rules, state, tile_starts);
  launch(device, scan_tiles_kernel, 1, chunk, state, tile_starts);
}

void find_latest(gpu& device, const event_chunk& chunk, const event_rules& rules,
                 stream_state* state) {
  launch(device, find_latest_kernel, chunk.tiles(), chunk, rules, state);
}

void find_extent(gpu& device, const event_chunk& chunk, stream_state* state) {
  launch(device, find_extent_kernel, chunk.tiles(), chunk, state);
}

}  // namespace densefold::detail::cuda
