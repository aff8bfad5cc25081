#pragma once

// Applies the rules for awkward input to a tile: repairs times, finds each event's cell, and counts
// what was held, dropped or faulty.

#include <cstdint>
#include <cub/block/block_scan.cuh>

#include "cuda/accumulate/tile.cuh"

namespace densefold::detail::cuda {

/// One thread's findings.
struct inspection {
  unsigned tally[tallied::kinds] = {};
  unsigned first_faulty = tile_events;  ///< A place in the tile.

  __device__ void note_fault(unsigned place) { first_faulty = portable::min(first_faulty, place); }
};

/// A repaired time and whether its event was dropped, packed to overwrite the stored time.
struct repaired_time {
  std::int64_t packed;

  __device__ static repaired_time of(std::int64_t time_us, bool dropped) {
    return {time_us * 2 + (dropped ? 1 : 0)};
  }
  __device__ std::int64_t time_us() const { return packed >> 1; }
  __device__ bool dropped() const { return (packed & 1) != 0; }
};

/// Replaces the times of the thread's segment with `repaired_time`s. After a fault all are dropped.
__device__ __forceinline__ void repair_segment(tile_times& times, unsigned tile_size,
                                               event_clock clock, const event_rules& rules,
                                               inspection& found) {
  bool faulted = !is_valid_clock(clock);
  // The stream's first time starts the clock, so if the clock is invalid, that may be the fault.
  if (faulted && tile_times::blocked_place(0) < tile_size)
    found.note_fault(tile_times::blocked_place(0));
#pragma unroll
  for (unsigned i = 0; i < events_per_thread; ++i) {
    const unsigned place = tile_times::blocked_place(i);
    if (place >= tile_size) break;
    const time_verdict verdict = faulted ? time_verdict{} : clock.advance(times[place], rules);
    if (verdict.fault != fault_kind::none) {
      faulted = true;
      found.note_fault(place);
    }
    found.tally[tallied::time_held] += verdict.held;
    found.tally[tallied::time_dropped] += verdict.dropped;
    found.tally[tallied::clock_restarts] += verdict.restarted;
    times[place] =
        repaired_time::of(faulted ? 0 : clock.latest_us, faulted || verdict.dropped).packed;
  }
}

/// A tile's repaired times, in shared memory.
class tile_repair {
 public:
  /// Called by the whole block. A thread may then read its own segment, and after a barrier, any.
  __device__ __forceinline__ void run(const tile& events, const field_reader& field,
                                      const event_clock& start, const event_rules& rules,
                                      inspection& found) {
    const event_clock own =
        times_.summarise_segment(times_.load(events, field, start.previous_us), rules);
    event_clock clock;
    block_scan(storage_).ExclusiveScan(own, clock, start, chain_clocks{});
    __syncthreads();
    repair_segment(times_, events.size(), clock, rules, found);
  }

  __device__ repaired_time operator[](unsigned place) { return {times_[place]}; }

 private:
  using block_scan = cub::BlockScan<event_clock, block_threads, cub::BLOCK_SCAN_WARP_SCANS>;

  block_scan::TempStorage storage_;
  tile_times times_;
};

/// Where a thread's striped events fall in a plane.
struct event_cells {
  std::uint32_t cell[events_per_thread];  ///< `no_cell` if dropped, or outside the tile.
  unsigned on_bits = 0;

  __device__ bool is_on(unsigned i) const { return (on_bits >> i & 1) != 0; }
};

__device__ __forceinline__ event_cells locate_events(const tile& events, const event_reader& fields,
                                                     const scatter_pass& pass, inspection& found) {
  const accumulate_operation& op = pass.op;
  event_cells located;
  striped_values values;
  // One field at a time, to spare registers.
  events.load(fields.x, values);
#pragma unroll
  for (unsigned i = 0; i < events_per_thread; ++i) {
    located.cell[i] = is_inside(op.sensor, values[i], 0) ? values[i] : no_cell;
  }
  events.load(fields.y, values);
#pragma unroll
  for (unsigned i = 0; i < events_per_thread; ++i) {
    std::uint32_t& cell = located.cell[i];
    const bool exists = striped_place(i) < events.size();
    const bool inside = is_inside(op.sensor, cell, values[i]);
    cell = exists && inside ? values[i] * op.sensor.width + cell : no_cell;
    if (inside || !exists) continue;
    ++found.tally[tallied::outside_sensor];
    if (op.rules.outside_sensor == events::on_outside_sensor::error) {
      found.note_fault(striped_place(i));
    }
  }
  if (op.remap.has_table()) {
    const pixel_mover mover{op.sensor, op.remap, pass.table};
#pragma unroll
    for (unsigned i = 0; i < events_per_thread; ++i) {
      std::uint32_t& cell = located.cell[i];
      const auto y = static_cast<std::uint32_t>(values[i]);
      if (cell != no_cell) cell = mover.index_of(cell - y * op.sensor.width, y);
    }
  }
  events.load(fields.p, values);
#pragma unroll
  for (unsigned i = 0; i < events_per_thread; ++i) {
    found.tally[tallied::odd_polarity] +=
        striped_place(i) < events.size() && is_odd_polarity(values[i]);
    if (is_on(values[i]) == op.remap.flips_polarity) continue;
    located.on_bits |= 1U << i;
    if (op.channels == 2 && located.cell[i] != no_cell) located.cell[i] += op.pixels();
  }
  return located;
}

/// Called by the whole block. It sums the tallies in shared memory first, since every event may
/// have been tallied and global atomics would be slow.
__device__ __forceinline__ void report_findings(const inspection& found, std::uint64_t first_index,
                                                stream_state& state) {
  __shared__ unsigned block_tally[tallied::kinds];
  if (threadIdx.x < tallied::kinds) block_tally[threadIdx.x] = 0;
  __syncthreads();
  if (found.first_faulty != tile_events) {
    atomicMin(as_atomic(&state.first_faulty), first_index + found.first_faulty);
  }
#pragma unroll
  for (unsigned kind = 0; kind < tallied::kinds; ++kind) {
    if (found.tally[kind] != 0) atomicAdd(block_tally + kind, found.tally[kind]);
  }
  __syncthreads();
  if (threadIdx.x < tallied::kinds && block_tally[threadIdx.x] != 0) {
    atomicAdd(as_atomic(state.tally + threadIdx.x), block_tally[threadIdx.x]);
  }
}

}  // namespace densefold::detail::cuda
