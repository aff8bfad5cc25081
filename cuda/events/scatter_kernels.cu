// Blocks start in time order, so the few planes being added to at any moment stay in L2. No
// atomic's result is used, which lets each compile to a reduction that no thread waits for.

#include <algorithm>
#include <cub/block/block_scan.cuh>

#include "cuda/events/clock.cuh"

namespace densefold::detail::cuda {
namespace {

/// For each multiprocessor. With 5 there would be too few registers.
constexpr unsigned resident_scatter_blocks = 4;

/// One thread's findings.
struct inspection {
  unsigned tally[tallied::kinds] = {};
  unsigned first_faulty = tile_events;  ///< A place in the tile.

  __device__ void note_fault(unsigned place) { first_faulty = std::min(first_faulty, place); }
};

/// A repaired time and whether its event was dropped, in the place of the stored time.
struct repaired_time {
  std::int64_t packed;

  __device__ static repaired_time of(std::int64_t time_us, bool dropped) {
    return {time_us * 2 + (dropped ? 1 : 0)};
  }
  __device__ std::int64_t time_us() const { return packed >> 1; }
  __device__ bool dropped() const { return (packed & 1) != 0; }
};

/// Replaces the times of the thread's run with `repaired_time`s. After a fault all are dropped.
__device__ __forceinline__ void repair_run(tile_times& times, unsigned tile_size, event_clock clock,
                                           const events::input_rules& rules, inspection& found) {
  bool faulted = !is_sound(clock);
  // The stream's first time starts the clock, so it can be the fault that makes it unsound.
  if (faulted && tile_times::run_place(0) < tile_size) found.note_fault(tile_times::run_place(0));
#pragma unroll
  for (unsigned i = 0; i < events_per_thread; ++i) {
    const unsigned place = tile_times::run_place(i);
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
  /// Called by the whole block. A thread may then read its own run, and after a barrier, any.
  __device__ __forceinline__ void run(const tile& events, const field_reader& field,
                                      const event_clock& start, const events::input_rules& rules,
                                      inspection& found) {
    const event_clock own = times_.load(events, field, start.previous_us, rules);
    event_clock clock;
    block_scan(storage_).ExclusiveScan(own, clock, start, chain_clocks{});
    __syncthreads();
    repair_run(times_, events.size(), clock, rules, found);
  }

  __device__ repaired_time operator[](unsigned place) { return {times_[place]}; }

 private:
  using block_scan = cub::BlockScan<event_clock, block_threads, cub::BLOCK_SCAN_WARP_SCANS>;

  block_scan::TempStorage storage_;
  tile_times times_;
};

constexpr std::uint32_t no_cell = UINT32_MAX;

/// Where a thread's striped events fall in a plane.
struct event_cells {
  std::uint32_t cell[events_per_thread];  ///< `no_cell` outside the sensor.
  unsigned on_bits = 0;
};

__device__ __forceinline__ event_cells locate_events(const tile& events, const event_reader& fields,
                                                     const accumulate_operation& op,
                                                     inspection& found) {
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
    const bool inside = is_inside(op.sensor, cell, values[i]);
    cell = inside ? values[i] * op.sensor.width + cell : no_cell;
    if (inside || striped_place(i) >= events.size()) continue;
    ++found.tally[tallied::outside_sensor];
    if (op.rules.outside_sensor == events::on_outside_sensor::error) {
      found.note_fault(striped_place(i));
    }
  }
  events.load(fields.p, values);
#pragma unroll
  for (unsigned i = 0; i < events_per_thread; ++i) {
    found.tally[tallied::odd_polarity] +=
        striped_place(i) < events.size() && is_odd_polarity(values[i]);
    if (!is_on(values[i])) continue;
    located.on_bits |= 1U << i;
    if (op.channels == 2 && located.cell[i] != no_cell) located.cell[i] += op.pixels();
  }
  return located;
}

/// The first slice from `first` on that ends after `key`, or the number of slices.
__device__ std::uint64_t first_open_slice(const scatter_pass& pass, std::uint64_t first,
                                          std::int64_t key) {
  if (pass.slices.is_open) return pass.first_output;
  std::uint64_t last = pass.slices.size;
  // It is usually the slice of the event before.
  for (std::uint64_t probe = first; first < last; probe = first + (last - first) / 2) {
    if (__ldg(&pass.slices.all[probe].end) > key) {
      last = probe;
    } else {
      first = probe + 1;
    }
  }
  return first;
}

__device__ bool has_begun(const scatter_pass& pass, std::uint64_t slice_index, std::int64_t key) {
  if (pass.slices.is_open) return true;
  return slice_index < pass.slices.size && __ldg(&pass.slices.all[slice_index].begin) <= key;
}

__device__ bool covers(const scatter_pass& pass, std::uint64_t output) {
  return output >= pass.first_output && output < pass.end_output;
}

__device__ unsigned long long* cell_of(const scatter_pass& pass, std::uint64_t output,
                                       std::uint32_t cell) {
  std::uint64_t slot = pass.first_slot + (output - pass.first_output);
  if (slot >= pass.slots) slot -= pass.slots;
  return as_atomic(pass.planes + slot * pass.op.cells() + cell);
}

/// `k` is the first slice that holds the event.
template <accumulator Kind>
__device__ void add_event(const scatter_pass& pass, std::uint64_t k, std::int64_t key,
                          std::uint32_t cell, bool on) {
  if constexpr (Kind == accumulator::count) {
    for (k = std::max(k, pass.first_output); k < pass.end_output && has_begun(pass, k, key); ++k) {
      atomicAdd(cell_of(pass, k, cell), 1ULL);
    }
  } else if constexpr (Kind == accumulator::weighted) {
    const weight_pair weights = weights_of(pass.op, pass.slices[k], key, on);
    if (covers(pass, k)) atomicAdd(cell_of(pass, k, cell), weights.own);
    if (covers(pass, k + 1)) atomicAdd(cell_of(pass, k + 1, cell), weights.next);
  } else {
    if (covers(pass, k)) atomicMax(cell_of(pass, k, cell), latest_cell(key));
  }
}

/// Called by the whole block, which gathers its tallies first: they may count every event.
/// `block_tally` was zeroed before the last barrier.
__device__ __forceinline__ void report_findings(const inspection& found, std::uint64_t first_index,
                                                unsigned* block_tally, stream_state& state) {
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

template <accumulator Kind>
__global__ void __launch_bounds__(block_threads, resident_scatter_blocks)
    scatter_events_kernel(const __grid_constant__ event_chunk chunk,
                          const __grid_constant__ scatter_pass pass, const event_clock* tile_clocks,
                          stream_state* state) {
  __shared__ tile_repair repair;
  __shared__ unsigned block_tally[tallied::kinds];

  const tile events(chunk);
  const event_clock start = tile_clocks[blockIdx.x];
  const auto first_index = static_cast<std::int64_t>(chunk.first_index + events.first());
  const bool by_time = pass.op.axis == slice_axis::time;
  if (!pass.slices.is_open && state->fault.kind != fault_kind::none) return;
  if (!pass.slices.is_open && !pass.inspects) {
    const std::int64_t first_key = by_time ? start.latest_us : first_index;
    const std::int64_t last_key =
        by_time ? tile_clocks[blockIdx.x + 1].latest_us : first_index + events.size() - 1;
    if (last_key < pass.keys.begin || first_key >= pass.keys.end) return;
  }
  if (threadIdx.x < tallied::kinds) block_tally[threadIdx.x] = 0;

  inspection found;
  repair.run(events, chunk.events.t, start, pass.op.rules, found);
  const event_cells located = locate_events(events, chunk.events, pass.op, found);
  __syncthreads();

  std::uint64_t k = 0;
#pragma unroll
  for (unsigned i = 0; i < events_per_thread; ++i) {
    const unsigned place = striped_place(i);
    if (place >= events.size()) break;
    if (chunk.first_index + events.first() + place < pass.from_index) continue;
    const repaired_time time = repair[place];
    const std::int64_t key = by_time ? time.time_us() : first_index + place;
    k = first_open_slice(pass, k, key);
    if (!has_begun(pass, k, key)) {
      ++found.tally[tallied::outside_windows];
    } else if (located.cell[i] != no_cell && !time.dropped()) {
      add_event<Kind>(pass, k, key, located.cell[i], (located.on_bits >> i & 1) != 0);
    }
  }
  if (pass.inspects) report_findings(found, first_index, block_tally, *state);
}

__global__ void __launch_bounds__(block_threads)
    find_key_kernel(const __grid_constant__ event_chunk chunk,
                    const __grid_constant__ accumulate_operation op, std::uint64_t from_index,
                    std::int64_t key, const event_clock* tile_clock, stream_state* state) {
  __shared__ tile_repair repair;
  __shared__ unsigned first_found;

  const tile events(chunk);
  if (threadIdx.x == 0) first_found = events.size();
  inspection unused;
  repair.run(events, chunk.events.t, *tile_clock, op.rules, unused);
  for (unsigned i = 0; i < events_per_thread; ++i) {
    const unsigned place = tile_times::run_place(i);
    const std::uint64_t index = chunk.first_index + place;
    if (place >= events.size() || index < from_index) continue;
    const auto own_key =
        op.axis == slice_axis::time ? repair[place].time_us() : static_cast<std::int64_t>(index);
    if (own_key < key) continue;
    atomicMin(&first_found, place);
    break;
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  state->found = {chunk.first_index + first_found,
                  repair[std::min(first_found, events.size() - 1)].time_us()};
}

/// One thread goes through the faulty tile again, as the reference would.
__global__ void describe_fault_kernel(const __grid_constant__ event_chunk chunk,
                                      const __grid_constant__ accumulate_operation op,
                                      const event_clock* tile_clocks, stream_state* state) {
  const std::uint64_t faulty = state->first_faulty - chunk.first_index;
  if (faulty >= chunk.events.count) return;
  const event_reader& fields = chunk.events;
  event_clock clock = tile_clocks[faulty / tile_events];
  event_tally unused;
  event_fault fault;
  for (std::uint64_t i = faulty - faulty % tile_events; i <= faulty; ++i) {
    fault =
        check_event(op, fields.t[i], fields.x[i], fields.y[i], fields.p[i], clock, unused).fault;
  }
  fault.index = state->first_faulty;
  state->fault = fault;
}

auto scatter_kernel_for(accumulator kind) {
  if (kind == accumulator::count) return scatter_events_kernel<accumulator::count>;
  if (kind == accumulator::weighted) return scatter_events_kernel<accumulator::weighted>;
  return scatter_events_kernel<accumulator::latest>;
}

}  // namespace

void scatter_events(gpu& device, const event_chunk& chunk, const scatter_pass& pass,
                    const event_clock* tile_clocks, stream_state* state) {
  launch(device, scatter_kernel_for(pass.op.accumulator), chunk.tiles(), chunk, pass, tile_clocks,
         state);
}

void find_key(gpu& device, const event_chunk& chunk, const accumulate_operation& op,
              std::uint64_t from_index, std::int64_t key, const event_clock* tile_clock,
              stream_state* state) {
  launch(device, find_key_kernel, 1, chunk, op, from_index, key, tile_clock, state);
}

void describe_fault(gpu& device, const event_chunk& chunk, const accumulate_operation& op,
                    const event_clock* tile_clocks, stream_state* state) {
  launch<1>(device, describe_fault_kernel, 1, chunk, op, tile_clocks, state);
}

}  // namespace densefold::detail::cuda
