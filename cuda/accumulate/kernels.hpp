#pragma once

// The kernels of a job, and the structs that they take. However many samples and windows it has, a
// job is these launches:
//
// 1. `summarise_tiles` cuts each sample into *tiles*, and finds the clock at the start of each.
// 2. `repair_tiles` goes through the samples whose times are not simply in order.
// 3. `plan_segments` finds each slice's edges and events.
// 4. `accumulate_in_shared_memory` makes the output. Or else `scatter_events` adds to *planes* of
//    cells in device memory, and `finish_planes` makes the output from those.
//
// An augmented job has `scatter_perturbed` in place of `scatter_events`, or ends with
// `resample_tensors`, or both.
//
// Events are never moved. Every accumulator gives the same result in any order, so a slice takes
// its events by their own times from wherever they may be.
//
// Each function queues kernels on the work stream. All pointers are to device memory.

#include <cstdint>

#include "base/host_device.hpp"
#include "cuda/runtime/gpu.hpp"
#include "cuda/runtime/sizes.hpp"
#include "dispatch/operations/job.hpp"

namespace densefold::detail::cuda {

inline constexpr unsigned events_per_thread = 8;
inline constexpr unsigned tile_events = events_per_thread * block_threads;

/// A `sample`, with its addresses on the device.
struct device_sample {
  event_reader events;
  std::uint64_t first_tile = 0;  ///< These two count those of the samples before it.
  std::uint64_t first_event = 0;
  std::int64_t start_us = no_time;
  std::int64_t end_us = no_time;
  const std::int32_t* table = nullptr;
  detail::remap remap{};
  bool off_is_negative = true;

  DENSEFOLD_HOST_DEVICE constexpr std::uint64_t tiles() const {
    return divide_up(events.count, tile_events);
  }
  DENSEFOLD_HOST_DEVICE constexpr slice_rule with_span(slice_rule outer) const {
    outer.start_us = start_us;
    outer.end_us = end_us;
    return outer;
  }
};

/// A single sample travels among a kernel's arguments, and so needs no upload.
struct sample_table {
  const device_sample* all = nullptr;
  device_sample only{};
  std::uint64_t size = 1;
  std::uint64_t num_tiles = 0;

  DENSEFOLD_HOST_DEVICE const device_sample& operator[](std::uint64_t i) const {
    return all != nullptr ? all[i] : only;
  }
  DENSEFOLD_HOST_DEVICE std::uint64_t sample_of_tile(std::uint64_t tile) const {
    return first_not<std::uint64_t>(1, size,
                                    [&](std::uint64_t i) { return all[i].first_tile <= tile; }) -
           1;
  }
};

/// A sample has one for each tile, and one more for its end.
struct alignas(16) tile_start {
  event_clock clock;
  /// Only for a sample that `is_irregular`: the earliest repaired time from here on, and the bounds
  /// of the tile's own.
  std::int64_t earliest_us = 0;
  std::int64_t own_earliest_us = 0;
  std::int64_t own_latest_us = 0;
};

/// The members of `event_tally` that the kernels count, as indices.
struct tallied {
  enum : unsigned {
    outside_sensor,
    odd_polarity,
    time_reordered,
    time_held,
    time_dropped,
    clock_restarts,
    saturated,
    kinds,
  };
};

/// Maps times to unsigned numbers in the opposite order, so that the least of some times is a
/// maximum, which starts at 0. It is its own inverse.
DENSEFOLD_HOST_DEVICE constexpr std::uint64_t reversed(std::uint64_t time_us) {
  return time_us ^ INT64_MAX;
}

/// What the kernels find in a sample. It starts as zeros.
struct sample_findings {
  event_clock clock;                  ///< After its last event.
  std::uint64_t earliest = 0;         ///< `reversed`.
  std::uint64_t faulty_from_end = 0;  ///< The number of events from the first faulty one on.
  std::uint64_t tally[tallied::kinds] = {};
  std::uint64_t length = 0;  ///< As in `sample_report`.
  std::uint64_t max_x = 0;   ///< Only from `find_extents`.
  std::uint64_t max_y = 0;
  std::uint32_t is_irregular = 0;    ///< Its stored times are not its repaired ones, in order.
  std::uint32_t num_summarised = 0;  ///< Tiles. The block that does the last one scans them all.
  std::uint64_t num_repaired = 0;

  DENSEFOLD_HOST_DEVICE constexpr event_summary summary(std::uint64_t count) const {
    if (count == 0) return {};
    return {count, static_cast<std::int64_t>(reversed(earliest)), clock.latest_us};
  }

  event_tally to_tally() const {
    return {.outside_sensor = tally[tallied::outside_sensor],
            .odd_polarity = tally[tallied::odd_polarity],
            .time_held = tally[tallied::time_held],
            .time_dropped = tally[tallied::time_dropped],
            .clock_restarts = tally[tallied::clock_restarts],
            .saturated = tally[tallied::saturated],
            .time_reordered = tally[tallied::time_reordered]};
  }
};

/// Columns of events with repaired times. One that the rules drop is moved outside the sensor.
struct event_room {
  std::int64_t* t = nullptr;
  std::byte* x = nullptr;
  std::byte* y = nullptr;
  std::int8_t* p = nullptr;
  std::uint32_t coordinate_bytes = 2;  ///< uint16, or with 4 float32.

  DENSEFOLD_HOST_DEVICE event_room from(std::uint64_t i) const {
    return {t + i, x + i * coordinate_bytes, y + i * coordinate_bytes, p + i, coordinate_bytes};
  }
};

/// The samples, and what checking them leaves for the later kernels.
struct checked_samples {
  sample_table samples{};
  tile_start* tile_starts = nullptr;  ///< Null for events that were repaired and sorted before.
  /// If the rules may change times: the `repaired_time`s of the samples that are irregular.
  std::int64_t* repaired = nullptr;
  sample_findings* findings = nullptr;
  /// One for each sample, which keeps the first that it is given.
  event_fault* faults = nullptr;

  DENSEFOLD_HOST_DEVICE tile_start* tiles_of(std::uint64_t i) const {
    return tile_starts + samples[i].first_tile + i;
  }
};

struct check_pass : checked_samples {
  events::sensor_size sensor{};
  event_rules rules{};
  bool checks_coordinates = true;

  /// For a chunk of a stream, which is the only sample.
  /// @{
  bool is_chunk = false;
  bool has_clock = false;  ///< An event or a tick came before it.
  event_clock clock{};
  std::int64_t floor_us = no_time;
  event_room appended{};  ///< If it has an address, the repaired events are written here.
  /// @}
};

/// Also tallies the coordinates and polarities. Unless the rules may change times, a sample's
/// findings then have its `summary`.
void summarise_tiles(gpu& device, const check_pass& pass);
/// Completes the findings, and describes any fault.
void repair_tiles(gpu& device, const check_pass& pass);
void find_extents(gpu& device, const checked_samples& batch);
/// Writes event `order[i]` of `from` as event i of `to`, except for its time.
void gather_events(gpu& device, const event_room& from, const std::uint32_t* order,
                   std::uint64_t count, const event_room& to);

/// A place in the order of a sample's events. Event i is before it if (time, i) is less than
/// (`time_us`, `index`). Those two are set only if the sample is not sorted.
struct event_cut {
  std::uint64_t rank = 0;
  std::int64_t time_us = 0;
  std::uint64_t index = 0;

  DENSEFOLD_HOST_DEVICE constexpr bool is_after(std::int64_t t, std::uint64_t i) const {
    return t < time_us || (t == time_us && i < index);
  }
};

struct planned_slice {
  slice edges{};
  /// If the job perturbs, the cuts are those of the slice's `reach`, and this is what its segment
  /// has `covered`.
  interval covered{};
  event_cut first{};
  event_cut end{};
  /// Its events are among these. If the sample is sorted, they are all of these.
  std::uint64_t first_event = 0;
  std::uint64_t end_event = 0;
  std::int64_t origin = 0;  ///< Of a voxel grid.
  std::int64_t scale = 0;
  std::int64_t span = 1;
  bool exists = false;  ///< If not, it is padding, or its sample has a fault.
  bool is_sorted = true;
  bool is_splat = false;
  bool has_next = false;  ///< Its segment has another slice.
};

/// Where a segment is: its sample, which window of that it is, and that window's slot.
struct segment_place {
  std::uint64_t sample = 0;
  std::uint64_t window = 0;
  std::uint64_t slot = 0;
};

DENSEFOLD_HOST_DEVICE constexpr std::uint64_t plain_cells_of(const job_operation& job) {
  const events::sensor_size sensor = job.cells.sensor;
  return job.has_map ? std::uint64_t{job.cells.channels} * sensor.width * sensor.height : 0;
}

/// The work on some consecutive segments of a job. Within a pass, segments and slices are numbered
/// from 0.
struct segment_pass : checked_samples {
  job_operation job{};
  time_list times{};
  const float* map = nullptr;
  const augmentation* augments = nullptr;
  std::uint64_t first_segment = 0;
  std::uint64_t num_segments = 1;
  std::uint64_t first_slice = 0;
  std::uint64_t num_slices = 0;  ///< Of each segment.

  planned_slice* planned = nullptr;
  placement* placements = nullptr;
  /// Each segment has a ring of `ring_size` planes. A cell starts at 0, and is a count, a sum in
  /// two's complement, or a `latest_cell`. A `recent` plane has `depth` layers of those, the newest
  /// first.
  std::byte* planes = nullptr;
  /// With a map, events are added to these rings, of the sensor's own pixels, and not to `planes`.
  std::uint64_t* plain_planes = nullptr;
  std::uint64_t ring_size = 0;
  bool has_narrow_cells = false;    ///< Of 32 bits, and not 64.
  moments* tile_moments = nullptr;  ///< For `normalize`.
  void* output = nullptr;
  std::uint64_t output_offset = 0;  ///< The values of the job's output before `output`.

  /// For a stream, whose only sample is its queue.
  /// @{
  bool is_stream = false;
  bool is_sweep = false;
  bool has_grid = false;  ///< If so, the outputs are those of `grid`.
  slice_grid grid{};
  std::uint64_t first_rank = 0;
  interval keys{INT64_MIN, INT64_MAX};  ///< A sweep adds only the events with these.
  bool has_splats = false;              ///< Whether any pass of the sweep has had fractions.
  std::uint64_t first_opened = 0;       ///< The slices before this were opened by an earlier pass.
  /// @}

  DENSEFOLD_HOST_DEVICE segment_place place_of(std::uint64_t segment) const {
    const std::uint64_t number = first_segment + segment;
    if (is_stream) return {0, number, job.has_windows ? number % job.length : 0};
    const std::uint64_t window = number % job.segments_each();
    return {number / job.segments_each(), window, window};
  }
  DENSEFOLD_HOST_DEVICE std::uint64_t plane_cells() const { return job.cells.values(); }
  DENSEFOLD_HOST_DEVICE std::uint64_t plain_cells() const { return plain_cells_of(job); }
  DENSEFOLD_HOST_DEVICE std::uint64_t plane_number(std::uint64_t segment, std::uint64_t k) const {
    return segment * ring_size + k % ring_size;
  }
  /// The first cell of the plane of a slice, which is numbered as in its segment.
  DENSEFOLD_HOST_DEVICE std::uint64_t plane_of(std::uint64_t segment, std::uint64_t k) const {
    return plane_number(segment, k) * plane_cells();
  }
  /// Where `output` has a value of a segment's tensor.
  DENSEFOLD_HOST_DEVICE std::uint64_t output_of(const segment_place& at,
                                                std::uint64_t value) const {
    return job.place_of(at.sample, samples.size, at.slot * job.segment_values() + value) -
           output_offset;
  }
};

void plan_segments(gpu& device, const segment_pass& pass);

/// Into how many *bands* a plane must be cut, for a block to hold one in shared memory.
std::uint64_t bands_in_shared_memory(const gpu& device, const accumulate_rule& rule);
/// For a job whose only finisher, if any, is `stack_polarities`. It needs no planes.
void accumulate_in_shared_memory(gpu& device, const segment_pass& pass);

/// These give each slice `blocks_each` blocks, which share its events.
/// @{
void scatter_events(gpu& device, const segment_pass& pass, std::uint64_t blocks_each);
void scatter_perturbed(gpu& device, const segment_pass& pass, std::uint64_t blocks_each);
void splat_events(gpu& device, const segment_pass& pass, std::uint64_t blocks_each);
/// @}

/// Moves the plain planes of the pass's first `num_slices` slices by the map.
void rectify_planes(gpu& device, const segment_pass& pass, std::uint64_t num_slices);

/// Makes the output of the pass's first `num_slices` slices. With a finisher, that is all of them.
void finish_planes(gpu& device, const segment_pass& pass, std::uint64_t num_slices);

/// Rotates and zooms all samples' tensors, from the pass's output into `output`.
void resample_tensors(gpu& device, const segment_pass& pass, void* output);

}  // namespace densefold::detail::cuda
