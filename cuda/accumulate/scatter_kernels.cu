// Adds events to the cells of planes, with atomics.
//
// Blocks start in time order, so the few planes in use at any moment stay in L2. Only a `ranking`
// uses an atomic's result. Every other atomic compiles to a reduction, which no thread waits for.

#include "cuda/accumulate/inspection.cuh"

namespace densefold::detail::cuda {
namespace {

__device__ inline void combine_into(std::uint64_t* cell, sum, std::uint64_t value) {
  atomicAdd(as_atomic(cell), value);
}

__device__ inline void combine_into(std::uint64_t* cell, maximum, std::uint64_t value) {
  atomicMax(as_atomic(cell), value);
}

/// Keeps the greatest values of a cell, one in each layer.
struct ranking {
  std::uint32_t depth;
  std::uint32_t layer_cells;
};

/// Each layer keeps the greater value and passes the lesser on, so the order of arrival does not
/// matter.
__device__ inline void combine_into(std::uint64_t* cell, ranking layers, std::uint64_t value) {
  for (std::uint32_t rank = 0; rank < layers.depth && value != 0; ++rank) {
    value = portable::min<std::uint64_t>(value, atomicMax(as_atomic(cell), value));
    cell += layers.layer_cells;
  }
}

/// A ranking needs every value, so a hot pixel's cannot be combined first.
template <class ValueOf>
__device__ __forceinline__ void add_from_warp(std::uint64_t* plane,
                                              const std::uint32_t (&cells)[events_per_thread],
                                              ranking layers, const ValueOf& value_of) {
#pragma unroll
  for (unsigned i = 0; i < events_per_thread; ++i) {
    if (cells[i] != no_cell) combine_into(plane + cells[i], layers, value_of(i));
  }
}

/// Called by the whole warp. Combines `value_of(i)` into `cells[i]`, unless that is `no_cell`.
///
/// Atomics on one cell are serialised, so a hot pixel would hold up the whole device. A cell that
/// comes twice among the lanes' first events counts as hot, and gets one atomic from the warp.
template <class Combine, class ValueOf>
__device__ __forceinline__ void add_from_warp(std::uint64_t* plane,
                                              const std::uint32_t (&cells)[events_per_thread],
                                              Combine combine, const ValueOf& value_of) {
  const unsigned twins = __match_any_sync(all_lanes, cells[0]);
  const bool is_first_of_several = __popc(twins) > 1 && lowest_lane(twins) == lane_index();
  unsigned done_bits = 0;
  for (unsigned leaders = __ballot_sync(all_lanes, is_first_of_several && cells[0] != no_cell);
       leaders != 0; leaders &= leaders - 1) {
    const std::uint32_t hot = __shfl_sync(all_lanes, cells[0], lowest_lane(leaders));
    std::uint64_t total = 0;
#pragma unroll
    for (unsigned i = 0; i < events_per_thread; ++i) {
      if (cells[i] != hot) continue;
      total = combine(total, value_of(i));
      done_bits |= 1U << i;
    }
    for (unsigned distance = warp_lanes / 2; distance > 0; distance /= 2) {
      total = combine(total, __shfl_down_sync(all_lanes, total, distance));
    }
    if (lane_index() == 0) combine_into(plane + hot, combine, total);
  }
#pragma unroll
  for (unsigned i = 0; i < events_per_thread; ++i) {
    if (cells[i] == no_cell || (done_bits >> i & 1) != 0) continue;
    combine_into(plane + cells[i], combine, value_of(i));
  }
}

/// Blocks per multiprocessor. More would leave too few registers. Timed only on Hopper.
__host__ __device__ constexpr unsigned resident_blocks_for([[maybe_unused]] accumulator kind) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ != 900
  return 2;
#else
  return kind == accumulator::weighted || kind == accumulator::recent ? 3 : 4;
#endif
}

/// The first slice from `first` on that ends after `key`, or the number of slices.
__device__ std::uint64_t first_open_slice(const scatter_pass& pass, std::uint64_t first,
                                          std::int64_t key) {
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
  return slice_index < pass.slices.size && __ldg(&pass.slices.all[slice_index].begin) <= key;
}

__device__ bool covers(const scatter_pass& pass, std::uint64_t output) {
  return output >= pass.first_output && output < pass.end_output;
}

__device__ std::uint64_t* plane_of(const scatter_pass& pass, std::uint64_t output) {
  std::uint64_t slot = pass.first_slot + (output - pass.first_output);
  if (slot >= pass.slots) slot -= pass.slots;
  return pass.planes + slot * pass.op.values();
}

/// The slices [first, end) that hold a key.
struct slice_range {
  std::uint64_t first = 0;
  std::uint64_t end = 0;

  __device__ bool is_empty() const { return first == end; }

  /// Advances to the slices of `key`, which must not be less than the previous key.
  __device__ void move_to(const scatter_pass& pass, std::int64_t key) {
    if (pass.slices.is_open) {
      *this = {pass.first_output, pass.end_output};
      return;
    }
    first = first_open_slice(pass, first, key);
    for (end = portable::max(first, end); has_begun(pass, end, key);) ++end;
  }
};

/// Calls `add(plane, combine, value_of)` for each plane that events of these slices go to.
/// `value_of(time_us, on)` is what one of them gives it.
template <accumulator Kind, class Add>
__device__ __forceinline__ void for_each_plane(const scatter_pass& pass, slice_range slices,
                                               const Add& add) {
  const std::uint64_t k = slices.first;
  if constexpr (Kind == accumulator::count) {
    const std::uint64_t end = portable::min(slices.end, pass.end_output);
    for (std::uint64_t output = portable::max(k, pass.first_output); output < end; ++output) {
      add(plane_of(pass, output), sum{}, [](std::int64_t, bool) { return 1; });
    }
  } else if constexpr (Kind == accumulator::weighted) {
    const slice own = pass.slices[k];
    const auto weights = [&](std::int64_t t, bool on) { return weights_of(pass.op, own, t, on); };
    if (covers(pass, k)) {
      add(plane_of(pass, k), sum{}, [&](std::int64_t t, bool on) { return weights(t, on).own; });
    }
    if (covers(pass, k + 1)) {
      add(plane_of(pass, k + 1), sum{},
          [&](std::int64_t t, bool on) { return weights(t, on).next; });
    }
  } else if (covers(pass, k)) {
    const auto stamp = [](std::int64_t t, bool) { return latest_cell(t); };
    if constexpr (Kind == accumulator::net) {
      add(plane_of(pass, k), sum{}, [](std::int64_t, bool on) { return on ? 1 : -1; });
    } else if constexpr (Kind == accumulator::recent) {
      add(plane_of(pass, k), ranking{pass.op.depth, pass.op.cells()}, stamp);
    } else {
      add(plane_of(pass, k), maximum{}, stamp);
    }
  }
}

/// For a tile that needs no repair, and whose events are all in the same slices. Counting these
/// does not even read their times.
template <accumulator Kind>
__device__ __forceinline__ void add_plain_tile(const tile& events, const event_reader& fields,
                                               const scatter_pass& pass, slice_range slices,
                                               std::int64_t shift_us, inspection& found) {
  const event_cells located = locate_events(events, fields, pass, found);
  if (slices.is_empty()) {
    if (threadIdx.x == 0) found.tally[tallied::outside_windows] += events.size();
    return;
  }
  striped_values times = {};
  if constexpr (Kind != accumulator::count && Kind != accumulator::net)
    events.load(fields.t, times);
  for_each_plane<Kind>(pass, slices, [&](std::uint64_t* plane, auto combine, auto value_of) {
    add_from_warp(plane, located.cell, combine, [&](unsigned i) -> std::uint64_t {
      return value_of(times[i] + shift_us, located.is_on(i));
    });
  });
}

template <accumulator Kind>
__device__ __forceinline__ void add_any_tile(const tile& events, const event_chunk& chunk,
                                             const scatter_pass& pass, slice_range slices,
                                             const event_clock& start, inspection& found) {
  __shared__ tile_repair repair;
  repair.run(events, chunk.events.t, start, pass.op.rules, found);
  const event_cells located = locate_events(events, chunk.events, pass, found);
  __syncthreads();

#pragma unroll
  for (unsigned i = 0; i < events_per_thread; ++i) {
    const unsigned place = striped_place(i);
    const std::uint64_t index = chunk.first_index + events.first() + place;
    if (place >= events.size()) break;
    if (index < pass.from_index) continue;
    const repaired_time time = repair[place];
    slices.move_to(pass, pass.op.axis == slice_axis::time ? time.time_us() : index);
    if (slices.is_empty()) {
      ++found.tally[tallied::outside_windows];
    } else if (located.cell[i] != no_cell && !time.dropped()) {
      for_each_plane<Kind>(pass, slices, [&](std::uint64_t* plane, auto combine, auto value_of) {
        combine_into(plane + located.cell[i], combine, value_of(time.time_us(), located.is_on(i)));
      });
    }
  }
}

template <accumulator Kind>
__global__ void __launch_bounds__(block_threads, resident_blocks_for(Kind))
    scatter_events_kernel(const __grid_constant__ event_chunk chunk,
                          const __grid_constant__ scatter_pass pass, const tile_start* tile_starts,
                          stream_state* state) {
  const tile events(chunk);
  const tile_start start = tile_starts[blockIdx.x];
  const event_clock after = tile_starts[blockIdx.x + 1].clock;
  const std::uint64_t first_index = chunk.first_index + events.first();
  const bool by_time = pass.op.axis == slice_axis::time;
  const std::int64_t first_key = by_time ? start.clock.latest_us : first_index;
  const std::int64_t last_key = by_time ? after.latest_us : first_index + events.size() - 1;
  if (!pass.slices.is_open) {
    if (state->fault.kind != fault_kind::none) return;
    if (!pass.inspects && (last_key < pass.keys.begin || first_key >= pass.keys.end)) return;
  }

  slice_range at_first;
  at_first.move_to(pass, first_key);
  slice_range at_last = at_first;
  at_last.move_to(pass, last_key);
  const bool crosses_an_edge = at_first.first != at_last.first || at_first.end != at_last.end ||
                               first_index < pass.from_index;

  inspection found;
  if (needs_no_repair(start, after) && !crosses_an_edge) {
    add_plain_tile<Kind>(events, chunk.events, pass, at_first, start.clock.shift_us, found);
  } else {
    add_any_tile<Kind>(events, chunk, pass, at_first, start.clock, found);
  }
  if (pass.inspects) report_findings(found, first_index, *state);
}

__global__ void __launch_bounds__(block_threads)
    find_key_kernel(const __grid_constant__ event_chunk chunk,
                    const __grid_constant__ accumulate_operation op, std::uint64_t from_index,
                    std::int64_t key, const tile_start* start, stream_state* state) {
  __shared__ tile_repair repair;
  __shared__ unsigned first_found;

  const tile events(chunk);
  if (threadIdx.x == 0) first_found = events.size();
  inspection unused;
  repair.run(events, chunk.events.t, start->clock, op.rules, unused);
  for (unsigned i = 0; i < events_per_thread; ++i) {
    const unsigned place = tile_times::blocked_place(i);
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
                  repair[portable::min(first_found, events.size() - 1)].time_us()};
}

/// One thread checks the faulty tile again, event by event, as the reference would.
__global__ void describe_fault_kernel(const __grid_constant__ event_chunk chunk,
                                      const __grid_constant__ accumulate_operation op,
                                      const tile_start* tile_starts, stream_state* state) {
  const std::uint64_t faulty = state->first_faulty - chunk.first_index;
  if (faulty >= chunk.events.count) return;
  const event_reader& fields = chunk.events;
  event_clock clock = tile_starts[faulty / tile_events].clock;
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
  if (kind == accumulator::net) return scatter_events_kernel<accumulator::net>;
  if (kind == accumulator::recent) return scatter_events_kernel<accumulator::recent>;
  return scatter_events_kernel<accumulator::latest>;
}

}  // namespace

void scatter_events(gpu& device, const event_chunk& chunk, const scatter_pass& pass,
                    const tile_start* tile_starts, stream_state* state) {
  launch(device, scatter_kernel_for(pass.op.accumulator), chunk.tiles(), chunk, pass, tile_starts,
         state);
}

void find_key(gpu& device, const event_chunk& chunk, const accumulate_operation& op,
              std::uint64_t from_index, std::int64_t key, const tile_start* start,
              stream_state* state) {
  launch(device, find_key_kernel, 1, chunk, op, from_index, key, start, state);
}

void describe_fault(gpu& device, const event_chunk& chunk, const accumulate_operation& op,
                    const tile_start* tile_starts, stream_state* state) {
  launch<1>(device, describe_fault_kernel, 1, chunk, op, tile_starts, state);
}

}  // namespace densefold::detail::cuda
