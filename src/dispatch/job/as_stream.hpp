#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "dispatch/operations/job.hpp"

namespace densefold::detail {

/// Whether a job can be planned on these times without overflow. If not, they hold a fault.
inline bool is_plausible(const event_summary& events) {
  return events.count == 0 || (is_valid_time(events.first_us) && is_valid_time(events.latest_us) &&
                               events.first_us <= events.latest_us);
}

/// Runs sample `index` of a job as a stream with a slot for every output, for a backend that cannot
/// take it all at once. It leaves the padding alone. `whole` is what a survey found, and `tensor`
/// is where the sample's outputs go.
///
/// `target` has a backend's `begin`, `push` and `pull`, and is pushed `piece_events` at a time.
template <class Target>
sample_report run_as_stream(Target& target, const job_operation& batch, buffers given,
                            const input& in, std::uint64_t index, const event_summary& whole,
                            const buffer& tensor, std::uint64_t piece_events) {
  const sample& own = in.samples[index];
  const input events = in.part_for(own);
  job_operation job = batch.for_sample(own);
  job.is_time_first = false;
  job.stream = {.whole = is_plausible(whole) ? whole : event_summary{whole.count},
                .knows_whole = true,
                .has_fractions = is_float(own.events.x.type) || is_float(own.events.y.type)};
  const std::span placements =
      given[job_operation::placements].as<placement>().subspan(index * job.length, job.length);
  const std::array arguments{tensor,
                             to_write(nullptr, 0),
                             to_write(placements.data(), placements.size_bytes()),
                             given[job_operation::times],
                             given[job_operation::map],
                             buffer{},
                             given[job_operation::first_table + own.table]};
  const auto attempt = [&](const event_rules& rules) {
    job.cells.rules = rules;
    target.begin(job, arguments);
    stream_progress progress;
    std::array<buffer, 4> parts;
    std::uint64_t first = 0;
    do {
      input piece{std::span(parts).first(events.parts.size()), events.encoding, events.events};
      piece.events.count = std::min(piece_events, events.events.count - first);
      for (std::size_t i = 0; i < std::min(events.parts.size(), parts.size()); ++i) {
        const std::uint64_t stride = events.events.stride_of(i);
        parts.at(i) = events.parts[i];
        parts.at(i).data += first * stride;
        parts.at(i).size_bytes -= (events.events.count - piece.events.count) * stride;
      }
      target.push(piece);
      first += piece.events.count;
      target.pull({.num_wanted = UINT64_MAX, .is_end = first == events.events.count}, progress);
    } while (first < events.events.count && !progress.fault);
    return sample_report{progress.fault, progress.tally, progress.events, progress.num_made};
  };
  const sample_report report = attempt(assuming_order(batch.cells.rules));
  return report.fault.kind == fault_kind::time_jump ? attempt(batch.cells.rules) : report;
}

}  // namespace densefold::detail
