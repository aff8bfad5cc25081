#pragma once

// The order in which each struct's members travel. One list serves to write and to read. This order
// is the protocol, so it must not change when a struct is rearranged.

#include <cstdint>

#include "densefold/context.hpp"
#include "dispatch/backend.hpp"

namespace densefold::detail::remote {

/// What a client asks of the context that serves it.
struct hello_request {
  std::uint32_t threads = 0;
  std::uint64_t chunk_events = 0;
  std::uint64_t budget_bytes = 0;
  gpu_memory memory = gpu_memory::device;
};

/// Bit i is for region i + 1.
struct region_changes {
  std::uint64_t kept = 0;      ///< The server unmaps the others.
  std::uint64_t attached = 0;  ///< A descriptor for each comes with the frame, lowest first.
};

struct buffer_location {
  static constexpr std::uint8_t in_frame = 0;

  bool is_output = false;
  std::uint8_t region = in_frame;
  std::uint64_t offset = 0;
  std::uint64_t size_bytes = 0;
};

void fields(auto& io, hello_request& v) { io(v.threads, v.chunk_events, v.budget_bytes, v.memory); }
void fields(auto& io, region_changes& v) { io(v.kept, v.attached); }
void fields(auto& io, buffer_location& v) { io(v.is_output, v.region, v.offset, v.size_bytes); }

void fields(auto& io, field& v) { io(v.offset, v.stride, v.part, v.type); }
void fields(auto& io, event_format& v) { io(v.count, v.t, v.x, v.y, v.p); }
void fields(auto& io, events::sensor_size& v) { io(v.width, v.height); }
void fields(auto& io, remap& v) { io(v.size, v.has_mask, v.flips_polarity); }
void fields(auto& io, sample& v) {
  io(v.events, v.first_part, v.num_parts, v.start_us, v.end_us, v.remap, v.table,
     v.off_is_negative);
}
void fields(auto& io, event_rules& v) {
  io(v.outside_sensor, v.time_jump, v.max_backstep_us, v.max_gap_us, v.holds_times);
}

void fields(auto& io, fold_operation& v) {
  io(v.num_chunks, v.num_groups, v.num_ranks, v.hit, v.layout, v.steps, v.separate_rows,
     v.is_batch);
}
void fields(auto& io, highest_bit_operation& v) { io(v.num_bits); }
void fields(auto& io, prompt_operation& v) {
  io(v.num_groups, v.num_ranks, v.chunk_tokens, v.layout);
}
void fields(auto& io, fleet_operation& v) {
  io(v.num_groups, v.num_workers, v.chunk_tokens, v.num_masks);
}
void fields(auto& io, survey_operation& v) { io(v.rules, v.wants_extent); }
void fields(auto& io, accumulate_rule& v) {
  io(v.sensor, v.remap, v.rules, v.tau_us, v.accumulator, v.output_type, v.channels, v.depth,
     v.cutoff, v.wraps, v.off_is_negative, v.is_binary);
}
void fields(auto& io, slice_rule& v) {
  io(v.mode, v.convention, v.number, v.window_us, v.overlap, v.start_us, v.end_us, v.keeps_partial,
     v.includes_end);
}
void fields(auto& io, hats_shape& v) {
  io(v.cell_size, v.patch_size, v.max_age_us, v.tau_us, v.is_linear, v.may_be_negative,
     v.only_last_quadrant);
}
void fields(auto& io, finishing& v) {
  io(v.finisher, v.output_type, v.bits, v.cutoff, v.is_sample);
}
void fields(auto& io, event_summary& v) { io(v.count, v.first_us, v.latest_us); }
void fields(auto& io, stream_settings& v) {
  io(v.whole, v.knows_whole, v.is_live, v.has_fractions, v.max_windows, v.max_buffered_events,
     v.max_waiting_events, v.kept_slots, v.skips_empty, v.skips_stale);
}
void fields(auto& io, job_operation& v) {
  io(v.cells, v.bins, v.windows, v.has_windows, v.has_map, v.footprint, v.hats, v.finish, v.length,
     v.is_time_first, v.stream, v.perturbs, v.resamples);
}
void fields(auto& io, filter_operation& v) {
  io(v.sensor, v.remap, v.output, v.continues, v.is_history_private, v.checks_events, v.rules,
     v.noise_filter, v.reach_us, v.all_active_until_us, v.start_us, v.end_us, v.flipped_on,
     v.reverses, v.mirror_us, v.time_factor);
}
void fields(auto& io, pack_operation& v) {
  io(v.input_type, v.output_type, v.planes, v.plane_size, v.bits);
}
void fields(auto& io, pull_request& v) { io(v.num_released, v.num_wanted, v.now_us, v.is_end); }

void fields(auto& io, copy_tally& v) { io(v.copies, v.bytes); }
void fields(auto& io, call_costs& v) {
  io(v.to_device, v.to_host, v.allocations, v.scratch_bytes, v.launches, v.spilled_bytes);
}
void fields(auto& io, event_fault& v) { io(v.kind, v.index, v.first, v.second); }
void fields(auto& io, event_tally& v) {
  io(v.outside_sensor, v.outside_windows, v.odd_polarity, v.time_held, v.time_dropped,
     v.clock_restarts, v.saturated, v.time_reordered);
}
void fields(auto& io, events::raw_tally& v) {
  io(v.triggers, v.unplaced_events, v.clock_setbacks, v.runaway_events);
}
void fields(auto& io, evt_state& v) {
  io(v.high, v.tally, v.has_high, v.has_row, v.has_base, v.vector_polarity, v.low, v.row, v.base);
}
void fields(auto& io, outcome& v) { io(v.hit, v.num_kept, v.outside_sensor); }
void fields(auto& io, stream_progress& v) {
  io(v.num_made, v.num_planned, v.num_stale, v.num_empty, v.num_settled, v.num_queued, v.fault,
     v.tally, v.events, v.shift_us, v.words);
}

// These travel in buffers, as they are in memory: each is a row of words, in the order of its
// members.
static_assert(sizeof(survey_result) == 32 && sizeof(placement) == 40 &&
              sizeof(sample_report) == 128 && sizeof(augmentation) == 152);

// The last value of each enumeration that travels.
constexpr auto last_of(accumulator) { return accumulator::net; }
constexpr auto last_of(bitmap::layout) { return bitmap::layout::rows; }
constexpr auto last_of(noise_filter) { return noise_filter::refractory; }
constexpr auto last_of(dtype) { return dtype::float16; }
constexpr auto last_of(encoding) { return encoding::samples; }
constexpr auto last_of(events::convention) { return events::convention::spikingjelly; }
constexpr auto last_of(events::on_outside_sensor) { return events::on_outside_sensor::error; }
constexpr auto last_of(events::on_time_jump) { return events::on_time_jump::restart; }
constexpr auto last_of(fault_kind) { return fault_kind::coarse_edges; }
constexpr auto last_of(finisher) { return finisher::normalize; }
constexpr auto last_of(fold_steps) { return fold_steps::both; }
constexpr auto last_of(footprint) { return footprint::truncated; }
constexpr auto last_of(gpu_memory) { return gpu_memory::managed; }
constexpr auto last_of(slicing_mode) { return slicing_mode::listed; }

}  // namespace densefold::detail::remote
