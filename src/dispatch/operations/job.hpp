#pragma once

// The *job*: the one operation that makes event tensors, for a call, a batch, windows or a stream.
//
// Its input is a list of *samples*. A *segment* is a sample, or with windows one window of it. The
// backend checks each sample and repairs its times, finds its segments, cuts each into *slices*,
// adds the events to integer cells, finishes those, and pads the result with zeros.

#include <cstddef>
#include <cstdint>

#include "base/host_device.hpp"
#include "dispatch/buffer.hpp"
#include "dispatch/operations/augment.hpp"
#include "dispatch/operations/evt_words.hpp"
#include "dispatch/operations/finish.hpp"
#include "dispatch/operations/hats.hpp"
#include "dispatch/operations/slicing.hpp"
#include "dispatch/operations/splat.hpp"

namespace densefold::detail {

/// Finds what a caller needs to know of some samples to allocate their tensor. Raises no faults.
struct survey_operation {
  enum argument : std::size_t { results };  ///< A `survey_result` for each sample, on the host.

  event_rules rules{};
  bool wants_extent = false;  ///< Find the largest coordinates instead of the times.
};

struct survey_result {
  /// The earliest and the latest repaired time of a sample that has events. If its times hold a
  /// fault, these may be any values, which lets a backend look at only its ends.
  std::int64_t first_us = 0;
  std::int64_t latest_us = 0;
  std::int64_t max_x = 0;  ///< Never below 0.
  std::int64_t max_y = 0;
};

/// Where one of a sample's outputs lies among its events.
struct placement {
  interval keys{};          ///< Its times, or for one by count its ranks.
  std::uint64_t first = 0;  ///< The ranks of its events.
  std::uint64_t end = 0;
  std::int64_t last_us = no_time;  ///< Only for a stream by count: the time of its last event.
};

/// What a job found in one sample. After a fault, the rest and the sample's tensor are unspecified.
struct sample_report {
  event_fault fault{};
  event_tally tally{};  ///< But for `outside_windows`, which follows from the placements.
  event_summary events{};
  std::uint64_t length = 0;  ///< How many outputs it has. The rest of its room is padding.
};

/// What only a job that is fed in chunks needs.
struct stream_settings {
  event_summary whole{};  ///< Of all the events to come, if `knows_whole`.
  bool knows_whole = false;
  /// Whether an output is made once a push reaches its end. If not, it waits for as long as the
  /// rules allow an earlier event to come.
  bool is_live = false;
  bool has_fractions = false;                      ///< The coordinates may be floats.
  std::uint64_t max_windows = UINT64_MAX;          ///< That one step in time makes.
  std::uint64_t max_buffered_events = UINT64_MAX;  ///< Of the segments that are not yet made.
  std::uint64_t max_waiting_events = UINT64_MAX;   ///< Those, and all that wait for late ones.
  std::uint64_t kept_slots = 0;  ///< So many of the latest released outputs are left as they are.

  /// Windows that are skipped are not outputs, and take no slot. The job has windows, or its cells
  /// carry over.
  bool skips_empty = false;
  /// Of the windows that a pull finds complete, all but the last are skipped. A pull that takes
  /// input makes none, since more of the same packet may follow.
  bool skips_stale = false;

  DENSEFOLD_HOST_DEVICE constexpr bool skips() const { return skips_empty || skips_stale; }
};

struct job_operation {
  /// All but `output` are on the host.
  enum argument : std::size_t {
    output,
    reports,      ///< Written: a `sample_report` for each sample. Empty for a stream.
    placements,   ///< Written: `length` for each sample, of which those of its outputs are set.
    times,        ///< The int64 list of the `outer` rule, if it has one.
    map,          ///< If `has_map`: float32 x and y for each of the sensor's pixels.
    augments,     ///< If it `is_augmented`: an `augmentation` for each sample.
    first_table,  ///< The tables of the remaps. A stream has one, which may be empty.
  };

  /// Each sample replaces its `remap` and `off_is_negative`. All remaps give one size of picture.
  accumulate_rule cells{};
  slice_rule bins{};  ///< Cuts each segment. With windows, it `divides_whole`.
  slice_rule windows{};
  bool has_windows = false;

  /// A voxel grid's weights are spread if it has a map, or the sample has fractional coordinates.
  bool has_map = false;
  detail::footprint footprint = footprint::bilinear;
  hats_shape hats{};  ///< With a `cell_size`, HATS replaces the accumulator.
  finishing finish{};
  /// Whether any sample's augmentation has each of its two parts. Never so for a stream, for HATS
  /// or with fractional coordinates.
  bool perturbs = false;
  bool resamples = false;

  /// The *outputs* of a sample are its windows, or else its slices. This is how many each has room
  /// for. With 0, the events are only checked.
  std::uint64_t length = 0;
  /// If so, item i of every sample comes before item i + 1 of any.
  bool is_time_first = false;
  stream_settings stream{};

  /// The rule that gives a sample's outputs.
  DENSEFOLD_HOST_DEVICE constexpr const slice_rule& outer() const {
    return has_windows ? windows : bins;
  }
  DENSEFOLD_HOST_DEVICE constexpr bool is_hats() const { return hats.cell_size != 0; }
  DENSEFOLD_HOST_DEVICE constexpr bool is_augmented() const { return perturbs || resamples; }
  DENSEFOLD_HOST_DEVICE constexpr bool has_finisher() const {
    return finish.finisher != finisher::none;
  }
  /// Whether the outputs are slices that make one tensor together, so that none is complete before
  /// the last.
  DENSEFOLD_HOST_DEVICE constexpr bool is_one_tensor() const {
    return !has_windows && (is_hats() || has_map || has_finisher());
  }

  DENSEFOLD_HOST_DEVICE constexpr std::uint64_t segments_each() const {
    return has_windows ? length : 1;
  }
  DENSEFOLD_HOST_DEVICE constexpr std::uint64_t slices_each() const {
    return has_windows ? bins.number : length;
  }
  DENSEFOLD_HOST_DEVICE constexpr dtype output_type() const {
    return has_finisher() ? finish.output_type : cells.output_type;
  }
  DENSEFOLD_HOST_DEVICE constexpr hats_rule hats_for(const remap& moves) const {
    return {hats, cells.sensor, moves};
  }
  /// In the tensor of one segment, and of one sample.
  DENSEFOLD_HOST_DEVICE constexpr std::uint64_t segment_values() const {
    if (length == 0) return 0;
    if (is_hats()) return hats_for(cells.remap).values();
    return slices_each() / finish.bits * cells.values();
  }
  DENSEFOLD_HOST_DEVICE constexpr std::uint64_t sample_values() const {
    return segments_each() * segment_values();
  }

  /// The size of the first axis of a sample's tensor.
  DENSEFOLD_HOST_DEVICE constexpr std::uint64_t num_items() const {
    if (has_windows || length == 0) return length;
    if (is_hats()) return hats_for(cells.remap).groups() / 2;
    return finish.finisher == finisher::stack_polarities ? 2 * length : length / finish.bits;
  }

  /// Where the output has value `offset` of a sample's tensor.
  DENSEFOLD_HOST_DEVICE constexpr std::uint64_t place_of(std::uint64_t sample,
                                                         std::uint64_t num_samples,
                                                         std::uint64_t offset) const {
    if (!is_time_first) return sample * sample_values() + offset;
    const std::uint64_t item_values = sample_values() / num_items();
    return (offset / item_values * num_samples + sample) * item_values + offset % item_values;
  }

  /// The job with a sample's own settings.
  job_operation for_sample(const sample& own) const {
    job_operation job = *this;
    job.cells.remap = own.remap;
    job.cells.off_is_negative = own.off_is_negative;
    slice_rule& rule = has_windows ? job.windows : job.bins;
    rule.start_us = own.start_us;
    rule.end_us = own.end_us;
    return job;
  }
  /// The job that makes one window, given that window's bins.
  job_operation for_window(const slice_rule& own_bins) const {
    job_operation job = *this;
    job.bins = own_bins;
    job.has_windows = false;
    job.length = slices_each();
    return job;
  }
};

// How a segment is planned. `Order` has the events in order of time, and gives a *cut* between two
// of them, which has the `rank` of the later: `at_time(t)` is before the first that is at t or
// later, and `at_rank(r)` before rank r.

template <class Cut>
struct segment {
  Cut first{};
  Cut end{};
  interval keys{};
  slice_rule bins{};  ///< With the window's own span, where the bins divide that.

  DENSEFOLD_HOST_DEVICE placement placed() const { return {keys, first.rank, end.rank}; }
};

/// Window k of the `grid` that the job's windows gave.
DENSEFOLD_CALLS_EITHER_SIDE
template <class Order>
DENSEFOLD_HOST_DEVICE auto find_window(const job_operation& job, const slice_grid& grid,
                                       std::uint64_t k, Order& order) {
  const slice_rule& rule = job.windows;
  const slice edges = grid[k];
  segment<decltype(order.at_rank(0))> found{.keys = {edges.begin, edges.end}, .bins = job.bins};
  if (rule.axis() == slice_axis::rank) {
    found.first = order.at_rank(edges.begin);
    found.end = order.at_rank(edges.end);
    return found;
  }
  found.keys.end += int{rule.includes_end};
  found.end = order.at_time(found.keys.end);
  if (rule.mode == slicing_mode::count_before) {
    const auto end = static_cast<std::int64_t>(found.end.rank);
    found.keys = {end - portable::min(end, rule.number), end};
    found.first = order.at_rank(found.keys.begin);
    return found;
  }
  found.first = order.at_time(edges.begin);
  if (job.bins.convention == events::convention::densefold && job.bins.axis() == slice_axis::time) {
    found.bins.start_us = edges.begin;
    found.bins.end_us = edges.end;
  }
  return found;
}

/// The rule with what a voxel grid's slices add to it.
DENSEFOLD_HOST_DEVICE inline accumulate_rule with_weights_of(const slice_grid& grid,
                                                             accumulate_rule rule) {
  if (grid.pattern == slice_pattern::voxel_steps) {
    rule.scale = grid.parts;
    rule.span = grid.length;
  }
  return rule;
}

DENSEFOLD_HOST_DEVICE inline splatter splatter_for(const spreader& geometry, bool off_is_negative,
                                                   std::uint32_t channels, const slice_grid& grid,
                                                   const event_reader& events) {
  return {geometry,    static_cast<std::int64_t>(grid.size),
          grid.origin, grid.parts,
          grid.length, off_is_negative,
          channels,    events};
}

/// The part of a job with a map that comes before the map: a plain grid of the sensor's own pixels.
inline job_operation before_map(job_operation job) {
  job.has_map = false;
  job.finish = {};
  job.cells.remap = {.flips_polarity = job.cells.remap.flips_polarity};
  job.cells.output_type = dtype::float64;
  return job;
}

/// The events that slice k adds. Cells that carry over already have those that it shares with the
/// slice before.
DENSEFOLD_HOST_DEVICE inline slice added_by(const slice_grid& grid, std::uint64_t k,
                                            accumulator kind) {
  slice own = grid[k];
  if (k > 0 && carries_over(kind)) own.begin = portable::max(own.begin, grid[k - 1].end);
  return own;
}

/// The fault of a segment of so many events, if its integer sums could overflow.
DENSEFOLD_HOST_DEVICE inline event_fault check_sums(const job_operation& job, bool is_splat,
                                                    const slice_grid& grid, std::uint64_t count) {
  const auto size = static_cast<std::int64_t>(count);
  const bool has_32_bits = is_splat || job.is_hats() || job.cells.accumulator == accumulator::net;
  if (has_32_bits && count > INT32_MAX) return {fault_kind::too_many_events, 0, size};
  if (grid.pattern != slice_pattern::voxel_steps) return {};
  const std::int64_t most = INT64_MAX / grid.length;
  if (size > most) return {fault_kind::inexact_sums, 0, size, grid.length};
  if (is_splat && grid.parts >= most) {
    return {fault_kind::inexact_positions, 0, static_cast<std::int64_t>(grid.size), grid.length};
  }
  return {};
}

// A *stream* is a job of one sample whose events come in pushes. Its `length` is a number of
// *slots*: output k and its placement are in slot k % length. If the job `is_one_tensor`, there is
// a slot for every slice, and all are made at once. A push only lends its input, until a pull ends
// with fewer outputs than it wanted.

/// Asks a stream to go on until it has made `num_wanted` outputs, or has used up its input.
struct pull_request {
  std::uint64_t num_released = 0;  ///< The slots of so many outputs may be used again.
  std::uint64_t num_wanted = 0;
  /// Moves the clock, as an event would, and makes the outputs that end by then. Only when no input
  /// is lent.
  std::int64_t now_us = no_time;
  bool is_end = false;  ///< No push will follow.
};

struct stream_progress {
  std::uint64_t num_made = 0;     ///< No more than were wanted, unless they are one tensor.
  std::uint64_t num_planned = 0;  ///< How many outputs there will be, or 0 while that is open.
  /// The windows skipped so far. If all that were wanted were made, these are before the last.
  std::uint64_t num_stale = 0;
  std::uint64_t num_empty = 0;
  /// If fewer outputs were made than wanted: no later one has an event below this rank.
  std::uint64_t num_settled = 0;
  std::uint64_t num_queued = 0;  ///< The events that the backend is keeping.
  /// Comes after the outputs that were complete before it. It ends the stream.
  event_fault fault{};
  event_tally tally{};
  event_summary events{};     ///< So far. Its times include those of `now_us`.
  std::int64_t shift_us = 0;  ///< What clock restarts have added to the times.
  evt_state words{};          ///< The decoder's state.
};

}  // namespace densefold::detail
