// Applies the rules for awkward input to every sample, a tile to a block.
//
// Time repair is a parallel scan. The effect of a range of events on a clock is itself an
// `event_clock`: the one that they would leave if the shift before them were 0 and no time had been
// seen.

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "cuda/accumulate/tile.cuh"

namespace densefold::detail::cuda {
namespace {

/// Combines the effects of two consecutive ranges. Associative, but not commutative.
struct chain_clocks {
  __device__ event_clock operator()(const event_clock& first, const event_clock& second) const {
    return {portable::max(first.latest_us, wrapping_sum(second.latest_us, first.shift_us)),
            second.previous_us, wrapping_sum(first.shift_us, second.shift_us)};
  }
};

using clock_scan = cub::BlockScan<event_clock, block_threads, cub::BLOCK_SCAN_WARP_SCANS>;

/// Whether `advance` is safe from overflow on this clock. Only a fault makes a clock invalid.
__device__ bool is_valid_clock(const event_clock& clock) {
  return is_valid_time(clock.latest_us) && is_valid_time(clock.previous_us) &&
         is_valid_time(wrapping_sum(clock.previous_us, clock.shift_us));
}

/// A tile's times, in shared memory. They are loaded striped, and repaired in CUB's *blocked*
/// arrangement: thread n has the run of places that starts at n * events_per_thread.
class tile_times {
 public:
  /// The gap after each run avoids bank conflicts.
  __device__ std::int64_t& operator[](unsigned place) {
    return slots_[place + place / events_per_thread];
  }

  __device__ static unsigned blocked_place(unsigned i) {
    return threadIdx.x * events_per_thread + i;
  }

  /// Called by the whole block. `previous_us` is the stored time before the tile, and matters only
  /// in thread 0. Returns the stored time before the thread's run.
  __device__ __forceinline__ std::int64_t load(const tile& events, const field_reader& field,
                                               std::int64_t previous_us) {
    striped_values loaded;
    events.load(field, loaded);
#pragma unroll
    for (unsigned i = 0; i < events_per_thread; ++i) (*this)[striped_place(i)] = loaded[i];
    __syncthreads();
    return threadIdx.x == 0 ? previous_us : (*this)[blocked_place(0) - 1];
  }

  /// Whether no time of the thread's run is behind the one before it, or too far ahead.
  __device__ __forceinline__ bool is_run_sorted(std::int64_t previous_us,
                                                const event_rules& rules) {
    bool is_sorted = true;
#pragma unroll
    for (unsigned i = 0; i < events_per_thread; ++i) {
      const std::int64_t t = (*this)[blocked_place(i)];
      const std::uint64_t step = static_cast<std::uint64_t>(t) - previous_us;
      is_sorted &= t >= previous_us && step <= static_cast<std::uint64_t>(rules.max_gap_us);
      previous_us = t;
    }
    return is_sorted;
  }

  __device__ __forceinline__ std::int64_t earliest_of_run() {
    std::int64_t earliest_us = INT64_MAX;
#pragma unroll
    for (unsigned i = 0; i < events_per_thread; ++i) {
      earliest_us = portable::min(earliest_us, (*this)[blocked_place(i)]);
    }
    return earliest_us;
  }

  /// What the thread's run does to a clock.
  __device__ __forceinline__ event_clock summarise_run(std::int64_t previous_us,
                                                       const event_rules& rules) {
    const bool restarts = rules.time_jump == events::on_time_jump::restart;
    event_clock summary{INT64_MIN, previous_us, 0};
#pragma unroll
    for (unsigned i = 0; i < events_per_thread; ++i) {
      const std::int64_t t = (*this)[blocked_place(i)];
      const auto backstep =
          static_cast<std::int64_t>(static_cast<std::uint64_t>(summary.previous_us) - t);
      const std::int64_t shift = restarts && backstep > rules.max_backstep_us ? backstep : 0;
      summary = chain_clocks{}(summary, {wrapping_sum(t, shift), t, shift});
    }
    return summary;
  }

 private:
  std::int64_t slots_[tile_events + block_threads];
};

/// The block's tile, and the sample that it is in.
struct own_tile {
  __device__ explicit own_tile(const checked_samples& batch)
      : index(batch.samples.sample_of_tile(blockIdx.x)),
        from(batch.samples[index]),
        number(blockIdx.x - from.first_tile),
        events(number * tile_events, from.events.count),
        found(batch.findings[index]) {}

  std::uint64_t index;
  const device_sample& from;
  std::uint64_t number;
  tile events;
  sample_findings& found;
};

/// One thread's findings.
struct inspection {
  unsigned tally[tallied::kinds] = {};
  unsigned first_faulty = tile_events;  ///< A place in the tile.

  __device__ void note_fault(unsigned place) { first_faulty = portable::min(first_faulty, place); }

  /// Called by the whole block. It sums the tallies in shared memory first, since every event may
  /// have been tallied and global atomics would be slow.
  __device__ __forceinline__ void report(const own_tile& own) const {
    __shared__ unsigned block_tally[tallied::kinds];
    if (threadIdx.x < tallied::kinds) block_tally[threadIdx.x] = 0;
    __syncthreads();
    if (first_faulty != tile_events) {
      atomicMax(as_atomic(&own.found.faulty_from_end),
                own.from.events.count - own.events.first() - first_faulty);
    }
#pragma unroll
    for (unsigned kind = 0; kind < tallied::kinds; ++kind) {
      if (tally[kind] != 0) atomicAdd(block_tally + kind, tally[kind]);
    }
    __syncthreads();
    if (threadIdx.x < tallied::kinds && block_tally[threadIdx.x] != 0) {
      atomicAdd(as_atomic(own.found.tally + threadIdx.x), block_tally[threadIdx.x]);
    }
  }
};

/// Called by the whole block, after its writes. Returns whether it is the last of its sample's
/// blocks to come here, which then sees the writes of all.
template <class Counter>
__device__ __forceinline__ bool is_last_block(Counter* counter, const own_tile& own) {
  __threadfence();
  __syncthreads();
  const bool is_last = threadIdx.x == 0 && atomicAdd(counter, 1) + 1 == own.from.tiles();
  if (__syncthreads_or(is_last) == 0) return false;
  __threadfence();
  return true;
}

/// Called by the whole block. Only thread 0 gets the result.
template <class Combine>
__device__ __forceinline__ std::int64_t reduce_in_block(std::int64_t own, Combine combine) {
  using block_reduce = cub::BlockReduce<std::int64_t, block_threads>;
  __shared__ block_reduce::TempStorage storage;
  const std::int64_t all = block_reduce(storage).Reduce(own, combine);
  __syncthreads();
  return all;
}

__device__ event_clock clock_before(const check_pass& pass, const device_sample& from) {
  return pass.has_clock ? pass.clock : event_clock::starting_at(from.events.t[0]);
}

__device__ __forceinline__ void inspect_coordinates(const check_pass& pass, const own_tile& own) {
  const event_reader events = own.from.events.without_fractions();
  inspection seen;
  unsigned outside_bits = 0;
  striped_values values;
  own.events.load(events.x, values);
#pragma unroll
  for (unsigned i = 0; i < events_per_thread; ++i) {
    outside_bits |= unsigned{!is_inside(pass.sensor, values[i], 0)} << i;
  }
  own.events.load(events.y, values);
#pragma unroll
  for (unsigned i = 0; i < events_per_thread; ++i) {
    if (!own.events.has(i) ||
        ((outside_bits >> i & 1) == 0 && is_inside(pass.sensor, 0, values[i]))) {
      continue;
    }
    ++seen.tally[tallied::outside_sensor];
    if (pass.rules.outside_sensor == events::on_outside_sensor::error) {
      seen.note_fault(striped_place(i));
    }
  }
  own.events.load(events.p, values);
#pragma unroll
  for (unsigned i = 0; i < events_per_thread; ++i) {
    seen.tally[tallied::odd_polarity] += own.events.has(i) && is_odd_polarity(values[i]);
  }
  seen.report(own);
}

/// Called by the whole block. Scans a sample's summaries into clocks.
__device__ __forceinline__ void scan_tiles(tile_start* starts, std::uint64_t num_tiles,
                                           const event_clock& start) {
  constexpr unsigned tiles_per_thread = 4;
  constexpr event_clock no_events{INT64_MIN, 0, 0};
  __shared__ clock_scan::TempStorage storage;
  for (std::uint64_t done = 0; done < num_tiles;
       done += std::uint64_t{tiles_per_thread} * block_threads) {
    const std::uint64_t first = done + std::uint64_t{threadIdx.x} * tiles_per_thread;
    event_clock summaries[tiles_per_thread];
    event_clock summary = no_events;
#pragma unroll
    for (unsigned i = 0; i < tiles_per_thread; ++i) {
      summaries[i] = first + i < num_tiles ? starts[first + i + 1].clock : no_events;
      summary = chain_clocks{}(summary, summaries[i]);
    }
    event_clock clock;
    clock_scan(storage).ExclusiveScan(summary, clock, done == 0 ? start : starts[done].clock,
                                      chain_clocks{});
#pragma unroll
    for (unsigned i = 0; i < tiles_per_thread; ++i) {
      clock = chain_clocks{}(clock, summaries[i]);
      if (first + i < num_tiles) starts[first + i + 1].clock = clock;
    }
    __syncthreads();
  }
}

/// Each block writes its tile's summary (its effect on a clock) where the clock after it will go.
__global__ void __launch_bounds__(block_threads)
    summarise_tiles_kernel(const __grid_constant__ check_pass pass) {
  using block_reduce = cub::BlockReduce<event_clock, block_threads>;
  __shared__ block_reduce::TempStorage storage;
  __shared__ tile_times times;

  const own_tile own(pass);
  const field_reader& stored = own.from.events.t;
  const event_clock start = clock_before(pass, own.from);
  std::int64_t previous_us = start.previous_us;
  if (threadIdx.x == 0 && own.number > 0) previous_us = stored[own.events.first() - 1];
  previous_us = times.load(own.events, stored, previous_us);
  const bool is_sorted = __syncthreads_and(times.is_run_sorted(previous_us, pass.rules)) != 0;
  event_clock whole = event_clock::starting_at(times[tile_events - 1]);
  std::int64_t earliest_us = own.number == 0 && !pass.is_chunk ? times[0] : INT64_MAX;
  if (!is_sorted) {
    whole =
        block_reduce(storage).Reduce(times.summarise_run(previous_us, pass.rules), chain_clocks{});
    if (!pass.rules.may_change_times() && !pass.is_chunk) {
      earliest_us = reduce_in_block(times.earliest_of_run(), minimum{});
    }
  }
  tile_start* const starts = pass.tiles_of(own.index);
  if (threadIdx.x == 0) {
    starts[own.number + 1].clock = whole;
    if (earliest_us != INT64_MAX) atomicMax(as_atomic(&own.found.earliest), reversed(earliest_us));
    if (!is_sorted) atomicOr(&own.found.is_irregular, 1U);
  }
  if (pass.checks_coordinates) inspect_coordinates(pass, own);

  if (!is_last_block(&own.found.num_summarised, own)) return;
  scan_tiles(starts, own.from.tiles(), start);
  if (threadIdx.x != 0) return;
  starts[0].clock = start;
  own.found.clock = starts[own.from.tiles()].clock;
  if (pass.is_chunk || own.found.faulty_from_end != 0 || !is_valid_clock(start) ||
      !is_valid_clock(own.found.clock)) {
    own.found.is_irregular = 1;
  }
}

/// Replaces the times of the thread's run with `repaired_time`s, and returns the earliest. After a
/// fault all are dropped.
__device__ __forceinline__ std::int64_t repair_run(const check_pass& pass, tile_times& times,
                                                   unsigned tile_size, event_clock clock,
                                                   inspection& seen) {
  std::int64_t earliest_us = INT64_MAX;
  bool faulted = !is_valid_clock(clock);
  // The sample's first time starts the clock, so if the clock is invalid, that may be the fault.
  if (faulted && tile_times::blocked_place(0) < tile_size) {
    seen.note_fault(tile_times::blocked_place(0));
  }
#pragma unroll
  for (unsigned i = 0; i < events_per_thread; ++i) {
    const unsigned place = tile_times::blocked_place(i);
    if (place >= tile_size) break;
    const time_verdict verdict =
        faulted ? time_verdict{} : clock.advance(times[place], pass.rules, pass.floor_us);
    if (verdict.fault != fault_kind::none) {
      faulted = true;
      seen.note_fault(place);
    }
    seen.tally[tallied::time_reordered] += verdict.reordered;
    seen.tally[tallied::time_held] += verdict.held;
    seen.tally[tallied::time_dropped] += verdict.dropped;
    seen.tally[tallied::clock_restarts] += verdict.restarted;
    if (!faulted) earliest_us = portable::min(earliest_us, verdict.time_us);
    times[place] =
        repaired_time::of(faulted ? 0 : verdict.time_us, faulted || verdict.dropped).packed;
  }
  return earliest_us;
}

__device__ void append_event(const event_reader& events, std::uint64_t i, repaired_time time,
                             const event_room& room) {
  room.t[i] = time.time_us();
  room.p[i] = saturated<std::int8_t>(events.p[i]);
  if (events.has_fractions()) {
    reinterpret_cast<float*>(room.x)[i] = time.dropped() ? NAN : events.x.real_at(i);
    reinterpret_cast<float*>(room.y)[i] = events.y.real_at(i);
    return;
  }
  const auto narrowed = [](std::int64_t value) {
    return static_cast<std::uint16_t>(value >= 0 && value < UINT16_MAX ? value : UINT16_MAX);
  };
  reinterpret_cast<std::uint16_t*>(room.x)[i] = narrowed(time.dropped() ? -1 : events.x[i]);
  reinterpret_cast<std::uint16_t*>(room.y)[i] = narrowed(events.y[i]);
}

/// Called by the whole block. Lowers each tile's earliest time to that of all from it on.
__device__ __forceinline__ void scan_earliest(tile_start* starts, std::uint64_t num_tiles) {
  using block_scan = cub::BlockScan<std::int64_t, block_threads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ block_scan::TempStorage storage;
  // Thread 0 has the last tiles.
  const std::uint64_t end = num_tiles * (block_threads - threadIdx.x) / block_threads;
  const std::uint64_t first = num_tiles * (block_threads - threadIdx.x - 1) / block_threads;
  std::int64_t own_us = INT64_MAX;
  for (std::uint64_t i = first; i < end; ++i) own_us = portable::min(own_us, starts[i].earliest_us);
  std::int64_t later_us = 0;
  block_scan(storage).ExclusiveScan(own_us, later_us, std::int64_t{INT64_MAX}, minimum{});
  for (std::uint64_t i = end; i-- > first;) {
    starts[i].earliest_us = later_us = portable::min(later_us, starts[i].earliest_us);
  }
}

/// One thread checks the faulty tile again, event by event, as the reference would.
__device__ void describe_fault(const check_pass& pass, const own_tile& own) {
  const event_reader events = own.from.events.without_fractions();
  const std::uint64_t faulty = events.count - own.found.faulty_from_end;
  event_clock clock = pass.tiles_of(own.index)[faulty / tile_events].clock;
  event_tally unused;
  event_fault fault;
  for (std::uint64_t i = faulty - faulty % tile_events; i <= faulty; ++i) {
    fault = check_event(events, i, pass.sensor, pass.rules, pass.floor_us, clock, unused).fault;
  }
  fault.index = faulty;
  if (!pass.faults[own.index]) pass.faults[own.index] = fault;
}

__global__ void __launch_bounds__(block_threads, 2)
    repair_tiles_kernel(const __grid_constant__ check_pass pass) {
  __shared__ clock_scan::TempStorage storage;
  __shared__ tile_times times;

  const own_tile own(pass);
  if (own.found.is_irregular == 0) return;
  tile_start* const starts = pass.tiles_of(own.index);
  const event_clock start = starts[own.number].clock;
  const event_clock run =
      times.summarise_run(times.load(own.events, own.from.events.t, start.previous_us), pass.rules);
  event_clock clock;
  clock_scan(storage).ExclusiveScan(run, clock, start, chain_clocks{});
  __syncthreads();
  inspection seen;
  const std::int64_t earliest_us =
      reduce_in_block(repair_run(pass, times, own.events.size(), clock, seen), minimum{});
  seen.report(own);
  std::int64_t latest_us = INT64_MIN;
  for (unsigned place = threadIdx.x; place < own.events.size(); place += block_threads) {
    const std::uint64_t i = own.events.first() + place;
    latest_us = portable::max(latest_us, repaired_time{times[place]}.time_us());
    if (pass.repaired != nullptr) pass.repaired[own.from.first_event + i] = times[place];
    if (pass.appended.t != nullptr) append_event(own.from.events, i, {times[place]}, pass.appended);
  }
  latest_us = reduce_in_block(latest_us, maximum{});
  if (threadIdx.x == 0) {
    starts[own.number].earliest_us = starts[own.number].own_earliest_us = earliest_us;
    starts[own.number].own_latest_us = latest_us;
    atomicMax(as_atomic(&own.found.earliest), reversed(earliest_us));
  }

  if (!is_last_block(as_atomic(&own.found.num_repaired), own)) return;
  scan_earliest(starts, own.from.tiles());
  if (threadIdx.x == 0 && own.found.faulty_from_end != 0) describe_fault(pass, own);
}

__global__ void __launch_bounds__(block_threads)
    find_extents_kernel(const __grid_constant__ checked_samples batch) {
  const own_tile own(batch);
  const auto raise = [&](const field_reader& field, std::uint64_t& most) {
    std::int64_t largest = 0;
    for (unsigned i = 0; i < events_per_thread && own.events.has(i); ++i) {
      largest = portable::max(largest, field[own.events.index_of(i)]);
    }
    largest = reduce_in_block(largest, maximum{});
    if (threadIdx.x == 0) atomicMax(as_atomic(&most), largest);
  };
  raise(own.from.events.x, own.found.max_x);
  raise(own.from.events.y, own.found.max_y);
}

__global__ void __launch_bounds__(block_threads)
    gather_events_kernel(event_room from, const std::uint32_t* order, std::uint64_t count,
                         event_room to) {
  const std::uint64_t i = thread_index();
  if (i >= count) return;
  const auto gather = [&]<class T>(T, const std::byte* source, std::byte* target) {
    reinterpret_cast<T*>(target)[i] = reinterpret_cast<const T*>(source)[order[i]];
  };
  if (from.coordinate_bytes == sizeof(float)) {
    gather(float{}, from.x, to.x);
    gather(float{}, from.y, to.y);
  } else {
    gather(std::uint16_t{}, from.x, to.x);
    gather(std::uint16_t{}, from.y, to.y);
  }
  to.p[i] = from.p[order[i]];
}

}  // namespace

void summarise_tiles(gpu& device, const check_pass& pass) {
  if (pass.samples.num_tiles > 0) {
    launch(device, summarise_tiles_kernel, pass.samples.num_tiles, pass);
  }
}

void repair_tiles(gpu& device, const check_pass& pass) {
  if (pass.samples.num_tiles > 0) launch(device, repair_tiles_kernel, pass.samples.num_tiles, pass);
}

void find_extents(gpu& device, const checked_samples& batch) {
  if (batch.samples.num_tiles > 0) {
    launch(device, find_extents_kernel, batch.samples.num_tiles, batch);
  }
}

void gather_events(gpu& device, const event_room& from, const std::uint32_t* order,
                   std::uint64_t count, const event_room& to) {
  launch(device, gather_events_kernel, divide_up(count, block_threads), from, order, count, to);
}

}  // namespace densefold::detail::cuda
