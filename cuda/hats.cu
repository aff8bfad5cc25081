// HATS. The events are sorted by group and time. One kernel then pairs each event of a segment with
// those just before it, and another turns the sums into output values.
//
// Pairing alone is quadratic where a group is crowded. So time is cut into *epochs* as long as the
// reach, and only a group's first events in an epoch are paired one by one. If more follow, a
// thread for each pixel of the cell goes through them with a running sum of that pixel's events.

#include "cuda/hats.hpp"

#include <algorithm>

#include "cuda/accumulate/output.cuh"
#include "cuda/accumulate/tile.cuh"
#include "cuda/algorithms.hpp"

namespace densefold::detail::cuda {
namespace {

__device__ std::uint64_t sample_of_event(const sample_table& samples, std::uint64_t number) {
  const auto starts_by = [&](std::uint64_t i) { return samples[i].first_event <= number; };
  return first_not<std::uint64_t>(1, samples.size, starts_by) - 1;
}

/// The event with this number among those of all samples. A faulty sample's are in no group.
__device__ grouped_event event_at(const segment_pass& pass, std::uint64_t number) {
  const std::uint64_t sample = sample_of_event(pass.samples, number);
  if (pass.findings[sample].faulty_from_end != 0) return {};
  const device_sample& from = pass.samples[sample];
  const hats_rule rule = pass.job.hats_for(from.remap);
  const sample_times times(pass, sample);
  const std::uint64_t i = number - from.first_event;
  grouped_event own = rule.event_at({rule.sensor, rule.remap, from.table}, from.events, i);
  own.time_us = times[i];
  if (times.is_dropped(i)) own.group = no_cell;
  return own;
}

__global__ void __launch_bounds__(block_threads)
    key_by_time_kernel(const __grid_constant__ segment_pass pass, std::uint64_t count,
                       std::int64_t* keys) {
  if (thread_index() < count) keys[thread_index()] = event_at(pass, thread_index()).time_us;
}

__global__ void __launch_bounds__(block_threads)
    key_by_group_kernel(const __grid_constant__ segment_pass pass, std::uint64_t count,
                        const std::uint32_t* numbers, std::int64_t* keys) {
  if (thread_index() >= count) return;
  const std::uint32_t number = numbers[thread_index()];
  keys[thread_index()] = static_cast<std::int64_t>(sample_of_event(pass.samples, number) << 32 |
                                                   event_at(pass, number).group);
}

/// The second sort has left the order of `by_time` in `numbers`.
__global__ void __launch_bounds__(block_threads)
    gather_groups_kernel(const __grid_constant__ segment_pass pass, std::uint64_t count,
                         group_index index) {
  const std::uint64_t position = thread_index();
  if (position >= count) return;
  const std::uint32_t number = index.by_time[index.numbers[position]];
  index.numbers[position] = number;
  index.positions[number] = static_cast<std::uint32_t>(position);
  index.events[position] = event_at(pass, number);
}

struct patch_plane {
  __device__ patch_plane(const segment_pass& pass, std::uint64_t segment)
      : sums(reinterpret_cast<patch_sum*>(pass.planes + segment * hats_plane_bytes(pass.job))),
        group_sizes(reinterpret_cast<std::uint32_t*>(sums + pass.job.segment_values())) {}

  patch_sum* sums;
  std::uint32_t* group_sizes;
};

__extension__ using wide_sum = unsigned __int128;

/// Some pairs of one place. Their terms are as in a `patch_sum`.
struct pair_total {
  wide_sum terms = 0;
  std::uint64_t count = 0;
};

__device__ void add_atomically(patch_sum& sum, const pair_total& more, bool counts_pairs) {
  const auto low = static_cast<std::uint64_t>(more.terms);
  const bool carries = atomicAdd(as_atomic(&sum.low), low) + low < low;
  const std::uint64_t high = static_cast<std::uint64_t>(more.terms >> 64) + (carries ? 1 : 0);
  if (high != 0) atomicAdd(as_atomic(&sum.high), high);
  if (counts_pairs) atomicAdd(as_atomic(&sum.pairs), more.count);
}

/// One pixel's events in reach. Times count from an origin that is no later than any of them, and
/// at most twice the reach earlier, so that no weight overflows.
class pixel_sum {
 public:
  __device__ pixel_sum(const hats_rule& rule, std::int64_t origin_us)
      : rule_(rule), origin_us_(origin_us) {}

  __device__ bool is_empty() const { return count_ == 0; }

  /// Adds an event if `sign` is 1, and removes one if it is -1.
  __device__ void change(std::int64_t time_us, int sign) {
    count_ += sign;
    if (rule_.is_linear) {
      times_ += static_cast<wide_sum>(time_us - origin_us_) * static_cast<wide_sum>(sign);
    } else {
      weights_ = count_ > 0 ? weights_ + sign / rule_.weight_at(time_us - origin_us_) : 0;
    }
  }

  /// Adds the pairs of a later event with all of these.
  __device__ void pair_with(std::int64_t time_us, pair_total& total) const {
    total.count += count_;
    if (rule_.is_linear) {
      total.terms += static_cast<wide_sum>(time_us - origin_us_) * count_ - times_;
    } else {
      const double weight = weights_ * rule_.weight_at(time_us - origin_us_);
      if (weight > 0) total.terms += static_cast<wide_sum>(weight * patch_sum::unit);
    }
  }

 private:
  const hats_rule& rule_;
  std::int64_t origin_us_;
  std::uint64_t count_ = 0;
  wide_sum times_ = 0;
  double weights_ = 0;  ///< As they would be at the origin, and so at least 1 each.
};

/// Sums the pairs of one segment.
class segment_pairer {
 public:
  __device__ segment_pairer(const segment_pass& pass, const group_index& index, unsigned segment)
      : index_(index),
        slice_(pass.planned[segment]),
        from_(pass.samples[pass.place_of(segment).sample]),
        rule_(pass.job.hats_for(from_.remap)),
        plane_(pass, segment),
        is_sweep_(pass.is_sweep) {}

  /// Does the work of the thread that has the sample's event i.
  __device__ void take(std::uint64_t i) const {
    const std::uint64_t position = index_.positions[from_.first_event + i];
    const grouped_event own = index_.events[position];
    if (own.group == no_cell) return;
    atomicAdd(plane_.group_sizes + own.group, 1);
    if (shares_epoch(own, position - most_paired())) return;

    std::uint64_t oldest = position + 1;
    for (; is_in_reach(own, oldest - 1); --oldest) {
      rule_.pair(own, index_.events[oldest - 1], [&](std::uint64_t place, std::uint64_t term) {
        add_atomically(plane_.sums[place], {term, 1}, rule_.is_linear);
      });
    }

    // The epoch's first events each take a pixel of the cell, for those that are not paired.
    const std::uint64_t first =
        first_not(oldest, position, [&](std::uint64_t other) { return !shares_epoch(own, other); });
    if (position - first >= cell_pixels() || !shares_epoch(own, first + most_paired())) return;
    const auto pixel = static_cast<std::int32_t>(position - first);
    const std::int32_t side = rule_.cell_size;
    sum_pixel(own, own.x / side * side + pixel % cell().width,
              own.y / side * side + pixel / cell().width, oldest, first + most_paired());
  }

 private:
  __device__ events::sensor_size cell() const {
    const events::sensor_size picture = rule_.remap.size_from(rule_.sensor);
    return {portable::min(rule_.cell_size, picture.width),
            portable::min(rule_.cell_size, picture.height)};
  }
  __device__ std::uint64_t cell_pixels() const {
    return static_cast<std::uint64_t>(cell().width) * cell().height;
  }
  /// How many of a group's events in an epoch are paired one by one.
  __device__ std::uint64_t most_paired() const {
    return portable::max<std::uint64_t>(cell_pixels(), 2 * warp_lanes);
  }

  /// These four take any position, even one that has wrapped below 0.
  __device__ bool shares_group(const grouped_event& own, std::uint64_t position) const {
    return position - from_.first_event < from_.events.count &&
           index_.events[position].group == own.group;
  }

  __device__ bool is_in_slice(const grouped_event& own, std::uint64_t position) const {
    if (!shares_group(own, position)) return false;
    const std::uint64_t i = index_.numbers[position] - from_.first_event;
    return i >= slice_.first_event && i < slice_.end_event &&
           is_in(slice_, index_.events[position].time_us, i);
  }

  __device__ bool shares_epoch(const grouped_event& own, std::uint64_t position) const {
    const std::int64_t epoch_us = portable::max<std::int64_t>(rule_.oldest_us(), 1);
    return is_in_slice(own, position) &&
           (index_.events[position].time_us + max_time_us) / epoch_us ==
               (own.time_us + max_time_us) / epoch_us;
  }

  /// A sweep's events also pair with its halo: those of the slice that earlier passes took.
  __device__ bool is_in_reach(const grouped_event& own, std::uint64_t position) const {
    if (!(is_sweep_ ? shares_group(own, position) : is_in_slice(own, position))) return false;
    const std::int64_t time_us = index_.events[position].time_us;
    return own.time_us - time_us <= rule_.oldest_us() &&
           (!is_sweep_ || time_us >= slice_.edges.begin);
  }

  /// Adds the pairs whose earlier event is at (x, y), and whose later one is in the epoch of `own`,
  /// from the position `first_later` on. No position before `oldest` is in reach of those.
  __device__ void sum_pixel(const grouped_event& own, std::int32_t x, std::int32_t y,
                            std::uint64_t oldest, std::uint64_t first_later) const {
    const grouped_event* const sorted = index_.events;
    const std::uint64_t end =
        first_not(first_later, from_.first_event + from_.events.count,
                  [&](std::uint64_t position) { return shares_epoch(own, position); });
    const std::int64_t reach_us = rule_.oldest_us();
    pixel_sum sum(rule_, sorted[oldest].time_us);
    const auto change = [&](const grouped_event& event, int sign) {
      if (event.x == x && event.y == y) sum.change(event.time_us, sign);
    };

    // A hot pixel's pairs have one place, so they are totalled until the place changes.
    std::uint64_t place = hats_rule::no_place;
    pair_total total;
    const auto flush = [&] {
      if (total.count > 0) add_atomically(plane_.sums[place], total, rule_.is_linear);
      total = {};
    };
    for (std::uint64_t position = oldest; position < end; ++position) {
      const grouped_event later = sorted[position];
      for (; later.time_us - sorted[oldest].time_us > reach_us; ++oldest) {
        change(sorted[oldest], -1);
      }
      change(later, 1);
      if (position < first_later || sum.is_empty()) continue;
      const std::uint64_t next_place = rule_.place_of(later, x, y);
      if (next_place == hats_rule::no_place) continue;
      if (next_place != place) flush();
      place = next_place;
      sum.pair_with(later.time_us, total);
    }
    flush();
  }

  const group_index& index_;
  const planned_slice& slice_;
  const device_sample& from_;
  hats_rule rule_;
  patch_plane plane_;
  bool is_sweep_;
};

__global__ void __launch_bounds__(block_threads, 2)
    pair_events_kernel(const __grid_constant__ segment_pass pass,
                       const __grid_constant__ group_index index, unsigned blocks_each) {
  const unsigned segment = blockIdx.x / blocks_each;
  const segment_pairer pairer(pass, index, segment);
  for_each_event(pass.planned[segment], sample_times(pass, pass.place_of(segment).sample),
                 blockIdx.x % blocks_each, blocks_each,
                 [&](std::uint64_t i, std::int64_t) { pairer.take(i); });
}

__global__ void __launch_bounds__(block_threads)
    finish_patches_kernel(const __grid_constant__ segment_pass pass, unsigned blocks_each) {
  const unsigned segment = blockIdx.x / blocks_each;
  const std::uint64_t i = std::uint64_t{blockIdx.x % blocks_each} * block_threads + threadIdx.x;
  const hats_rule rule = pass.job.hats_for(pass.job.cells.remap);
  if (i >= rule.values()) return;
  const patch_plane plane(pass, segment);
  store_real(pass.job.cells.output_type, pass.output, pass.output_of(pass.place_of(segment), i),
             rule.finish(plane.sums[i], plane.group_sizes[i / rule.patch_values()]));
}

}  // namespace

group_index group_index::in(arrangement& memory, std::uint64_t room, std::uint64_t num_events) {
  return {
      memory.take<grouped_event>(room), memory.take<std::uint32_t>(room),
      memory.take<std::uint32_t>(room), memory.take<std::uint32_t>(room),
      memory.take<std::byte>(std::max(sort_scratch_bytes(room), sort_scratch_bytes(num_events)))};
}

// The second sort is stable, and so keeps the order of the first within each group.
void index_groups(gpu& device, const segment_pass& pass, const group_index& index,
                  std::uint64_t num_events) {
  if (num_events == 0) return;
  static_assert(sizeof(grouped_event) == 2 * sizeof(std::int64_t));
  auto* const keys = reinterpret_cast<std::int64_t*>(index.events);
  std::int64_t* const sorted_keys = keys + num_events;
  const std::uint64_t blocks = divide_up(num_events, block_threads);
  launch(device, key_by_time_kernel, blocks, pass, num_events, keys);
  sort_times(device, keys, num_events, sorted_keys, index.by_time, index.sort_scratch);
  launch(device, key_by_group_kernel, blocks, pass, num_events, index.by_time, keys);
  sort_times(device, keys, num_events, sorted_keys, index.numbers, index.sort_scratch);
  launch(device, gather_groups_kernel, blocks, pass, num_events, index);
}

void pair_events(gpu& device, const segment_pass& pass, const group_index& index,
                 std::uint64_t blocks_each) {
  launch(device, pair_events_kernel, pass.num_segments * blocks_each, pass, index,
         static_cast<unsigned>(blocks_each));
}

void finish_patches(gpu& device, const segment_pass& pass) {
  const std::uint64_t finishing_each = divide_up(pass.job.segment_values(), block_threads);
  launch(device, finish_patches_kernel, pass.num_segments * finishing_each, pass,
         static_cast<unsigned>(finishing_each));
}

}  // namespace densefold::detail::cuda
