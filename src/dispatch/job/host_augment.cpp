// A worker's part in augmenting a sample. dispatch/operations/augment.hpp has the arithmetic.

#include <algorithm>
#include <span>
#include <utility>

#include "dispatch/job/host_worker.hpp"
#include "dispatch/job/perturbed_sweep.hpp"

namespace densefold::detail {
namespace {

/// Finds the ranks at one kind of edge. The keys mostly rise, so a search starts where the last
/// ended, and costs in proportion to the logarithm of how far it goes.
class edge_finder {
 public:
  edge_finder(const ordered_events& events, time_scaler scaler, bool is_by_time)
      : events_(events), scaler_(scaler), is_by_time_(is_by_time) {}

  std::uint64_t rank_at(std::int64_t key) {
    if (!is_by_time_) return events_.at_rank(events_.first_rank + key).rank;
    const event_reader& all = events_.events;
    const auto is_before = [&](std::uint64_t i) { return scaler_(all.t[i]) < key; };
    if (key < std::exchange(key_, key)) found_ = 0;
    std::uint64_t step = 8;
    for (; found_ + step < all.count && is_before(found_ + step); step *= 2) found_ += step;
    found_ = first_not(found_, std::min(found_ + step, all.count), is_before);
    return events_.first_rank + found_;
  }

 private:
  const ordered_events& events_;
  time_scaler scaler_;
  bool is_by_time_;
  std::int64_t key_ = INT64_MIN;
  std::uint64_t found_ = 0;
};

void place_slices(const slice_grid& grid, accumulator kind, edge_finder begins,
                  std::span<placement> placements) {
  edge_finder ends = begins;
  for (std::uint64_t k = 0; k < placements.size(); ++k) {
    const slice added = added_by(grid, k, kind);
    placements[k] = {
        {grid[k].begin, added.end}, begins.rank_at(added.begin), ends.rank_at(added.end)};
  }
}

/// The job for kernels that are given checked events, in any order.
job_operation for_given_events(job_operation job, const slice_grid& grid) {
  job.cells = with_weights_of(grid, job.cells);
  job.cells.rules = {.max_backstep_us = events::no_limit, .max_gap_us = events::no_limit};
  if (job.bins.axis() == slice_axis::rank) job.bins.mode = slicing_mode::time_bins;
  job.stream = {};
  return job;
}

}  // namespace

sample_report host_worker::make_perturbed(const job_operation& job, const job_data& data,
                                          const event_reader& events) {
  sample_report report;
  const ordered_events all = order(job, events, report, &stored_indices_);
  if (report.fault) return report;
  const perturber changes(data.augment->perturbation, job.outer(), report.events,
                          {job.cells.sensor, job.cells.remap, data.table},
                          normal_deviates().data());
  const time_scaler& scaler = changes.scaler();
  const slice_grid grid = plan_slices(job.outer(), scaler(report.events), data.times);
  report.length = std::min(grid.size, job.length);
  const auto make = [&](const job_operation& part, const job_data& own,
                        const perturbed_segment& segment) {
    const sample_report made = through_finisher(
        part, own, segment.events.events.count + changes.rule().noise_events,
        [&](const job_data& cells) { return sweep_perturbed(part, cells, changes, segment); });
    report.fault = made.fault;
    report.tally.saturated += made.tally.saturated;
  };
  if (!job.has_windows) {
    make(job, data, {all, grid, 0});
    return report;
  }

  const scaled_order<ordered_events> scaled{all, scaler};
  for (std::uint64_t k = 0; k < report.length && !report.fault; ++k) {
    start_task();
    const auto window = find_window(job, grid, k, scaled);
    const ordered_events own{all.between(window.first, window.end), window.first.rank};
    data.placements[k] = window.placed();
    make(job.for_window(window.bins), data.for_window(job, k),
         {own, plan_slices(window.bins, scaler(summary_by_ends(own.events))), k});
  }
  return report;
}

sample_report host_worker::sweep_perturbed(const job_operation& job, const job_data& data,
                                           const perturber& changes,
                                           const perturbed_segment& segment) {
  const auto& [events, grid, window] = segment;
  const accumulator kind = job.cells.accumulator;
  const std::uint64_t num_noise = changes.rule().noise_events;
  if (const event_fault fault = check_sums(job, false, grid, events.events.count + num_noise)) {
    return {fault};
  }
  perturbed_slice whole = perturbed_slice::of({}, grid, job.bins.axis());
  whole.own = whole.covered;
  noise_.resize(whole.covered.end > whole.covered.begin ? num_noise : 0);
  for (std::size_t j = 0; j < noise_.size(); ++j) {
    noise_[j] = changes.noise_event(window, whole.covered, j);
  }
  std::ranges::sort(noise_, {}, &plain_event::t);

  const std::uint64_t num_slices = std::min(grid.size, job.length);
  edge_finder edges(events, changes.scaler(), whole.is_by_time);
  if (data.placements != nullptr) place_slices(grid, kind, edges, {data.placements, num_slices});
  const ordered_events::cut first{edges.rank_at(whole.covered.begin)};
  const ordered_events::cut end{edges.rank_at(whole.covered.end)};

  sweep_target ring = job.has_map ? ring_before_map(job, data) : sweep_target{job, data};
  ring.data.placements = nullptr;
  kernels_->begin(for_given_events(ring.job, grid), ring.data);
  perturbed_sweep sweep(
      *kernels_,
      {changes, grid, num_slices, kind, whole, noise_, stored_indices_, events.first_rank},
      events.between(first, end), first.rank);
  // Without a map the ring is the output itself, and one round fills it.
  for (std::uint64_t begin = 0; begin < num_slices; begin += ring.job.length) {
    const std::uint64_t made = std::min(begin + ring.job.length, num_slices);
    sweep.make_until(made);
    if (job.has_map) rectify(job, data, ring, begin, made);
  }
  return {.tally = {.saturated = kernels_->seen().tally.saturated}};
}

void host_worker::resample(const job_operation& job, const resampling& rule,
                           const std::byte* tensor, std::uint64_t index, std::uint64_t num_samples,
                           std::byte* output) {
  const std::uint32_t value_bytes = size_of(job.output_type());
  resampler_.begin(rule, job.cells.picture(), value_bytes);
  for (std::uint64_t first = 0; first < job.sample_values(); first += job.cells.pixels()) {
    resampler_.resample(tensor + first * value_bytes,
                        output + job.place_of(index, num_samples, first) * value_bytes);
  }
}

}  // namespace densefold::detail
