// Plans the slices of a pass, a warp to each: their edges, and where their events are. Every lane
// does the same arithmetic, and they share the searches.

#include "cuda/accumulate/tile.cuh"

namespace densefold::detail::cuda {
namespace {

/// As `first_not`, for a whole warp, whose lanes probe 32 places at once.
template <class Predicate>
__device__ __forceinline__ std::uint64_t search_in_warp(std::uint64_t low, std::uint64_t high,
                                                        const Predicate& is_before) {
  while (low < high) {
    const std::uint64_t step = divide_up(high - low, warp_lanes);
    const std::uint64_t probe = low + (lane_index() + 1) * step - 1;
    low += step * __popc(__ballot_sync(all_lanes, probe < high && is_before(probe)));
    high = portable::min(high, low + step - 1);
  }
  return low;
}

/// A sample's events in order of time, as `find_window` takes them. If they are not stored so, the
/// tiles' bounds say which few must be looked at.
class warp_order {
 public:
  __device__ warp_order(const segment_pass& pass, std::uint64_t index)
      : times_(pass, index),
        count_(pass.samples[index].events.count),
        first_rank_(pass.first_rank),
        tiles_(pass.is_stream || pass.findings[index].tally[tallied::time_reordered] == 0
                   ? nullptr
                   : pass.tiles_of(index)) {}

  __device__ bool is_sorted() const { return tiles_ == nullptr; }

  __device__ __forceinline__ event_cut at_time(std::int64_t time_us) const {
    if (is_sorted()) {
      return {first_rank_ +
              search_in_warp(0, count_, [&](std::uint64_t i) { return times_[i] < time_us; })};
    }
    const std::uint64_t first = first_from(time_us);
    const std::uint64_t end = end_of_those_before(time_us);
    std::uint64_t own = 0;
    // Each lane looks at the bounds of a tile. The warp then reads those that the time divides.
    for (std::uint64_t group = first; group < end;
         group += std::uint64_t{warp_lanes} * tile_events) {
      const std::uint64_t start = group + std::uint64_t{lane_index()} * tile_events;
      const tile_start& bounds = tiles_[portable::min(start, end - 1) / tile_events];
      const bool has_earlier = start < end && bounds.own_earliest_us < time_us;
      const bool is_all_earlier = has_earlier && bounds.own_latest_us < time_us;
      if (is_all_earlier) own += tile(start, end).size();
      for (unsigned divided = __ballot_sync(all_lanes, has_earlier && !is_all_earlier);
           divided != 0; divided &= divided - 1) {
        const tile events(group + std::uint64_t{lowest_lane(divided)} * tile_events, end);
        for (unsigned i = lane_index(); i < events.size(); i += warp_lanes) {
          own += times_[events.first() + i] < time_us;
        }
      }
    }
    for (unsigned distance = warp_lanes / 2; distance > 0; distance /= 2) {
      own += __shfl_xor_sync(all_lanes, own, distance);
    }
    return {first + own, time_us};
  }

  __device__ __forceinline__ event_cut at_rank(std::uint64_t rank) const {
    if (rank <= first_rank_) return {first_rank_, INT64_MIN};
    if (rank - first_rank_ >= count_) return {first_rank_ + count_, 2 * max_time_us};
    if (is_sorted()) return {rank};
    const tile_start* const own = tiles_ + rank / tile_events;
    // The rank before each time is kept as the search goes, for the ties below.
    std::uint64_t before = 0;
    std::int64_t low_us = own[0].earliest_us - 1;
    for (std::int64_t high_us = own[1].clock.latest_us; low_us < high_us;) {
      const std::int64_t probe_us = high_us - (high_us - low_us) / 2;
      const std::uint64_t found = at_time(probe_us).rank;
      if (found <= rank) {
        low_us = probe_us;
        before = found;
      } else {
        high_us = probe_us - 1;
      }
    }
    return {rank, low_us, index_of_tie(low_us, rank - before)};
  }

  __device__ __forceinline__ std::int64_t time_of(std::uint64_t rank,
                                                  const event_summary& whole) const {
    if (is_sorted()) return times_[rank - first_rank_];
    return rank == 0 ? whole.first_us : at_rank(rank).time_us;
  }

  /// The indices between which the events from one cut to another are.
  /// @{
  __device__ std::uint64_t first_index(const event_cut& from) const {
    return is_sorted() ? from.rank - first_rank_ : first_from(from.time_us);
  }
  __device__ std::uint64_t end_index(const event_cut& to) const {
    return is_sorted() ? to.rank - first_rank_
                       : end_of_those_before(to.time_us + int{to.index > 0});
  }
  /// @}

 private:
  __device__ std::uint64_t num_tiles() const { return divide_up(count_, tile_events); }

  /// Every event before this index is earlier than `time_us`.
  __device__ __forceinline__ std::uint64_t first_from(std::int64_t time_us) const {
    const auto is_earlier = [&](std::uint64_t k) {
      return tiles_[k + 1].clock.latest_us < time_us;
    };
    return portable::min(search_in_warp(0, num_tiles(), is_earlier) * tile_events, count_);
  }

  /// No event from this index on is earlier than `time_us`.
  __device__ __forceinline__ std::uint64_t end_of_those_before(std::int64_t time_us) const {
    const auto has_earlier = [&](std::uint64_t k) { return tiles_[k].earliest_us < time_us; };
    return portable::min(search_in_warp(0, num_tiles(), has_earlier) * tile_events, count_);
  }

  /// The index of the event at `time_us` that has `num_before` others at that time before it.
  __device__ __forceinline__ std::uint64_t index_of_tie(std::int64_t time_us,
                                                        std::uint64_t num_before) const {
    for (std::uint64_t first = first_from(time_us); first < count_; first += warp_lanes) {
      const tile_start& bounds = tiles_[first / tile_events];
      if (time_us < bounds.own_earliest_us || time_us > bounds.own_latest_us) {
        first += tile_events - warp_lanes;
        continue;
      }
      const std::uint64_t i = first + lane_index();
      unsigned ties = __ballot_sync(all_lanes, i < count_ && times_[i] == time_us);
      for (; ties != 0; ties &= ties - 1) {
        if (num_before-- == 0) return first + lowest_lane(ties);
      }
    }
    return count_;
  }

  sample_times times_;
  std::uint64_t count_;
  std::uint64_t first_rank_;
  const tile_start* tiles_;
};

__device__ event_cut clamped(const event_cut& cut, const event_cut& first, const event_cut& end) {
  if (cut.rank <= first.rank) return first;
  if (cut.rank >= end.rank) return end;
  return cut;
}

/// Keeps a sample's first fault, whichever of its segments finds one first.
__device__ void report_limit(event_fault& kept, const event_fault& fault) {
  auto* const kind = reinterpret_cast<unsigned long long*>(&kept.kind);
  if (atomicCAS(kind, 0, static_cast<std::uint64_t>(fault.kind)) != 0) return;
  kept.first = fault.first;
  kept.second = fault.second;
}

/// Plans slice k of a segment. Lane 0 writes the placements.
__device__ __forceinline__ planned_slice plan_slice(const segment_pass& pass,
                                                    const segment_place& at, std::uint64_t k) {
  const job_operation& job = pass.job;
  const device_sample& from = pass.samples[at.sample];
  sample_findings& found = pass.findings[at.sample];
  if (found.faulty_from_end != 0) return {};
  const warp_order stored(pass, at.sample);
  const bool writes = lane_index() == 0;
  const std::uint64_t count = from.events.count;
  event_summary whole = found.summary(count);
  if (pass.is_stream && count > 0) whole = {count, from.events.t[0], from.events.t[count - 1]};

  const slice_rule outer = from.with_span(job.outer());
  const perturbation changes =
      job.perturbs ? pass.augments[at.sample].perturbation : perturbation{};
  const time_scaler scaler = time_scaler::of(changes.time_scale, outer, whole);
  const scaled_order<warp_order> order{stored, scaler};

  slice_grid grid = pass.grid;
  if (!pass.has_grid) {
    grid = plan_slices(outer, scaler(whole), pass.times);
    if (writes && at.window == 0 && k == 0) found.length = portable::min(grid.size, job.length);
  }
  const std::uint64_t output = job.has_windows ? at.window : k;
  if (output >= grid.size) return {};
  const std::uint64_t slot = output % job.length;
  placement& placed = pass.placements[at.sample * job.length + slot];

  segment<event_cut> own{order.at_rank(0), order.at_rank(UINT64_MAX)};
  if (job.has_windows) {
    own = find_window(job, grid, at.window, order);
    event_summary inside{own.end.rank - own.first.rank};
    if (own.bins.needs_times() && inside.count > 0) {
      inside.first_us = scaler(stored.time_of(own.first.rank, whole));
      inside.latest_us = scaler(stored.time_of(own.end.rank - 1, whole));
    }
    grid = plan_slices(own.bins, inside);
    if (writes && k == 0) placed = own.placed();
  }
  const bool is_splat = from.events.has_fractions();
  if (const event_fault fault = check_sums(job, is_splat || job.has_map, grid,
                                           own.end.rank - own.first.rank + changes.noise_events)) {
    if (writes && k == 0) report_limit(pass.faults[at.sample], fault);
    return {};
  }

  planned_slice planned{.edges = added_by(grid, k, job.cells.accumulator),
                        .origin = grid.origin,
                        .scale = grid.parts,
                        .span = portable::max(grid.length, std::int64_t{1}),
                        .exists = true,
                        .is_sorted = stored.is_sorted(),
                        .is_splat = is_splat,
                        .has_next = k + 1 < grid.size};
  const std::uint64_t rank_of_key_0 = job.has_windows ? own.first.rank : 0;
  // A sweep takes only a part of its queue, and jitter may bring in events from around the slice.
  const auto swept = [&](std::int64_t key) {
    return portable::min(portable::max(key, pass.keys.begin), pass.keys.end);
  };
  interval taken{swept(planned.edges.begin), swept(planned.edges.end)};
  if (job.perturbs) {
    const perturbed_slice in = perturbed_slice::of(planned.edges, grid, job.bins.axis());
    planned.covered = in.covered;
    taken = in.reach(changes);
  }
  // A loop, so that the searches are compiled once.
  event_cut first_of_slice;
  event_cut end_of_slice;
#pragma unroll 1
  for (unsigned edge = 0; edge < (pass.is_stream || job.perturbs ? 4U : 2U); ++edge) {
    const interval keys = edge < 2 ? interval{planned.edges.begin, planned.edges.end} : taken;
    const std::int64_t key = edge % 2 == 0 ? keys.begin : keys.end;
    const event_cut cut =
        clamped(job.bins.axis() == slice_axis::time ? order.at_time(key)
                                                    : order.at_rank(rank_of_key_0 + key),
                own.first, own.end);
    if (edge == 0) first_of_slice = cut;
    if (edge == 1) end_of_slice = cut;
    if (edge % 2 == 0) planned.first = cut;
    if (edge % 2 == 1) planned.end = cut;
  }
  if (planned.first.rank < planned.end.rank) {
    planned.first_event = stored.first_index(planned.first);
    planned.end_event = stored.end_index(planned.end);
  }

  if (!writes) return planned;
  if (!job.has_windows) {
    if (k >= pass.first_opened) placed.first = first_of_slice.rank;
    placed.keys = {grid[k].begin, planned.edges.end};
    placed.end = end_of_slice.rank;
  }
  if (pass.is_stream && (k == 0 || !job.has_windows)) {
    const std::uint64_t end =
        (job.has_windows ? own.end.rank : end_of_slice.rank) - pass.first_rank;
    placed.last_us = end > 0 ? from.events.t[end - 1] : no_time;
  }
  return planned;
}

__global__ void __launch_bounds__(block_threads, 1)
    plan_segments_kernel(const __grid_constant__ segment_pass pass) {
  const std::uint64_t number = thread_index() / warp_lanes;
  if (number >= pass.num_segments * pass.num_slices) return;
  const planned_slice planned = plan_slice(pass, pass.place_of(number / pass.num_slices),
                                           pass.first_slice + number % pass.num_slices);
  if (lane_index() == 0) pass.planned[number] = planned;
}

}  // namespace

void plan_segments(gpu& device, const segment_pass& pass) {
  const std::uint64_t threads = pass.num_segments * pass.num_slices * warp_lanes;
  launch(device, plan_segments_kernel, divide_up(threads, block_threads), pass);
}

}  // namespace densefold::detail::cuda
