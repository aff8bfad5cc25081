#include "dispatch/job/host_worker.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "dispatch/job/as_stream.hpp"
#include "dispatch/job/host_survey.hpp"

namespace densefold::detail {

void pad_sample(const job_operation& job, std::byte* tensor, std::uint64_t first) {
  if (first == job.length) return;
  const std::uint64_t output_bytes = job.sample_values() / job.length * size_of(job.output_type());
  std::memset(tensor + first * output_bytes, 0, (job.length - first) * output_bytes);
}

host_worker::host_worker(const context_options& options, const thread_pool& pool,
                         host_kernels::factory make)
    : settings_{options, costs_, pool}, kernels_(make(settings_)), finisher_(settings_) {}

// Each task reuses the scratch of the one before.
void host_worker::start_task() {
  peak_scratch_bytes_ = std::max(peak_scratch_bytes_, std::exchange(costs_.scratch_bytes, 0));
}

std::uint64_t host_worker::hand_in_costs(call_costs& total) {
  start_task();
  total.allocations += std::exchange(costs_.allocations, 0);
  return std::exchange(peak_scratch_bytes_, 0);
}

sample_report host_worker::make_sample(const job_operation& job, const job_data& data,
                                       const event_reader& events, std::uint64_t index,
                                       std::uint64_t num_samples) {
  start_task();
  const std::uint64_t value_bytes = size_of(job.output_type());
  const std::uint64_t tensor_bytes = job.sample_values() * value_bytes;
  const std::uint64_t items = job.is_time_first && num_samples > 1 ? job.num_items() : 1;
  job_data own = data;
  own.placements += index * job.length;
  own.augment = job.is_augmented() ? data.augment + index : nullptr;
  const bool resamples = job.resamples && data.augment[index].resampling.moves_pixels();
  own.output = items > 1 || resamples ? tensor_scratch_.reserve<std::byte>(tensor_bytes, costs_)
                                      : data.output + index * tensor_bytes;
  const sample_report report = make_in_place(job, own, events);
  pad_sample(job, own.output, report.fault ? 0 : report.length);
  if (resamples) {
    resample(job, data.augment[index].resampling, own.output, index, num_samples, data.output);
    return report;
  }
  for (std::uint64_t i = 0; items > 1 && i < items; ++i) {
    const std::uint64_t item_bytes = tensor_bytes / items;
    std::memcpy(data.output + (i * num_samples + index) * item_bytes, own.output + i * item_bytes,
                item_bytes);
  }
  return report;
}

sample_report host_worker::make_in_place(const job_operation& job, const job_data& data,
                                         const event_reader& events) {
  if (job.length == 0) return sweep(job, data, events.without_fractions(), {});
  if (job.perturbs && data.augment->perturbation.changes_events()) {
    return make_perturbed(job, data, events);
  }
  if (!job.has_windows && !job.is_hats() && !events.has_fractions()) {
    return make_by_sweep(job, data, events);
  }

  sample_report report;
  const ordered_events all = order(job, events, report);
  if (report.fault) return report;
  const auto add = [&](const sample_report& part) {
    report.fault = part.fault;
    report.tally.saturated += part.tally.saturated;
  };
  if (!job.has_windows) {
    report.length = job.length;
    add(make_segment(job, data, all.events));
    return report;
  }
  const slice_grid grid = plan_slices(job.windows, report.events, data.times);
  report.length = std::min(grid.size, job.length);
  for (std::uint64_t k = 0; k < report.length && !report.fault; ++k) {
    add(make_window(job, data, grid, k, k, all));
  }
  return report;
}

ordered_events host_worker::order(const job_operation& job, const event_reader& events,
                                  sample_report& report, std::vector<std::uint64_t>* indices) {
  if (indices != nullptr) indices->clear();
  const job_operation check{.cells = {.sensor = job.cells.sensor, .rules = job.cells.rules}};
  report = sweep(check, {}, events.without_fractions(), {});
  if (report.fault || !has_time_repairs(report.tally)) return {events};
  repaired_.begin(job.cells.sensor, job.cells.rules);
  repaired_.append(events, costs_);
  if (indices != nullptr) {
    const field_reader times = repaired_.events(0, repaired_.end_rank()).t;
    indices->resize(repaired_.end_rank());
    std::iota(indices->begin(), indices->end(), 0);
    std::ranges::stable_sort(*indices, {}, [&](std::uint64_t i) { return times[i]; });
  }
  repaired_.sort(costs_);
  return {repaired_.events(0, repaired_.end_rank())};
}

sample_report host_worker::make_window(const job_operation& job, const job_data& data,
                                       const slice_grid& grid, std::uint64_t k, std::uint64_t slot,
                                       const ordered_events& all) {
  start_task();
  const auto window = find_window(job, grid, k, all);
  const event_reader events = all.between(window.first, window.end);
  data.placements[slot] = window.placed();
  data.placements[slot].last_us = summary_by_ends(events).latest_us;
  return make_segment(job.for_window(window.bins), data.for_window(job, slot), events);
}

sample_report host_worker::make_segment(job_operation job, const job_data& data,
                                        const event_reader& events) {
  job.cells.rules = {.max_backstep_us = 0, .max_gap_us = events::no_limit};
  job.stream = {};
  if (!job.is_hats() && !events.has_fractions()) return make_by_sweep(job, data, events);
  const event_summary whole = summary_by_ends(events);
  if (!is_plausible(whole)) return {};

  const slice_grid grid = plan_slices(job.bins, whole);
  const ordered_events all{events};
  for (std::uint64_t k = 0; data.placements != nullptr && k < grid.size; ++k) {
    const slice own = grid[k];
    data.placements[k] = {
        {own.begin, own.end}, all.at_time(own.begin).rank, all.at_time(own.end).rank};
  }
  const event_reader sliced =
      all.between(all.at_time(grid[0].begin), all.at_time(grid[grid.size - 1].end));
  if (const event_fault fault = check_sums(job, !job.is_hats(), grid, sliced.count)) return {fault};
  const accumulate_rule& rule = job.cells;
  const pixel_mover mover{rule.sensor, rule.remap, data.table};
  std::byte* const output = unfinished(job, data.output);
  if (job.is_hats()) {
    kernels_->hats(job.hats_for(rule.remap), mover, sliced, rule.output_type, output);
  } else {
    kernels_->splat(
        splatter_for({mover, job.footprint}, rule.off_is_negative, rule.channels, grid, sliced),
        rule.output_type, output);
  }
  finish(job, data.output);
  return {};
}

sample_report host_worker::make_by_sweep(const job_operation& job, const job_data& data,
                                         const event_reader& events) {
  const auto fill = [&](const job_data& cells) {
    const sample_report report = sweep_in_order(job, cells, events);
    if (!report.fault) return report;
    start_task();
    event_summary whole{events.count};
    if (job.bins.needs_times()) whole = survey_times(events, job.cells.rules, settings_.pool);
    if (job.bins.needs_times() && !is_plausible(whole)) whole = {events.count};
    return sweep(job, cells, events, whole);
  };
  return through_finisher(job, data, events.count, fill);
}

/// Sweeps the events on the guess that they are in order. A fault may mean only that they are not.
sample_report host_worker::sweep_in_order(job_operation job, const job_data& data,
                                          const event_reader& events) {
  const event_summary whole = summary_by_ends(events);
  if (!is_plausible(whole)) return {.fault = {fault_kind::time_jump}};
  job.cells.rules = assuming_order(job.cells.rules);
  if (settings_.pool.size() > 1 && !job.has_map) {
    const slice_grid grid = plan_slices(job.bins, whole, data.times);
    job.cells = with_weights_of(grid, job.cells);
    if (grid.size <= job.length && !check_sums(job, false, grid, events.count)) {
      if (const auto report = kernels_->try_shortcut(job, data, grid, events)) return *report;
    }
  }
  return sweep(job, data, events, whole);
}

sample_report host_worker::sweep(job_operation job, const job_data& data,
                                 const event_reader& events, const event_summary& whole) {
  job.stream = {.whole = whole, .knows_whole = true};
  const stream_progress done = job.has_map && job.length > 0 ? sweep_and_rectify(job, data, events)
                                                             : sweep_at_once(job, data, events);
  return {done.fault, done.tally, done.events, done.num_made};
}

void host_worker::begin_sweep(const job_operation& job, const job_data& data,
                              const event_reader& events) {
  stream_.begin(job, data.times, data.placements);
  stream_.use(*kernels_, *kernels_);
  kernels_->begin(stream_.job(), data);
  kernels_->attach_whole(events);
  stream_.push();
}

stream_progress host_worker::sweep_at_once(const job_operation& job, const job_data& data,
                                           const event_reader& events) {
  begin_sweep(job, data, events);
  stream_progress done;
  stream_.pull({.num_wanted = UINT64_MAX, .is_end = true}, done);
  return done;
}

stream_progress host_worker::sweep_and_rectify(const job_operation& job, const job_data& data,
                                               const event_reader& events) {
  const sweep_target ring = ring_before_map(job, data);
  begin_sweep(ring.job, ring.data, events);
  stream_progress done;
  for (std::uint64_t first = 0; done.num_made == first; first += ring.job.length) {
    stream_.pull({.num_released = first, .num_wanted = first + ring.job.length, .is_end = true},
                 done);
    if (done.fault || done.num_made == first) break;
    if (data.placements != nullptr) {
      std::copy_n(ring.data.placements, done.num_made - first, data.placements + first);
    }
    rectify(job, data, ring, first, done.num_made);
  }
  return done;
}

host_worker::sweep_target host_worker::ring_before_map(const job_operation& job,
                                                       const job_data& data) {
  sweep_target ring{before_map(job), data};
  const std::uint64_t length = std::min<std::uint64_t>(job.length, settings_.pool.size());
  ring.job.length = length;
  ring.data.output =
      plain_scratch_.reserve<std::byte>(length * ring.job.cells.values() * sizeof(double), costs_);
  ring.data.placements = placement_scratch_.reserve<placement>(length, costs_);
  return ring;
}

void host_worker::rectify(const job_operation& job, const job_data& data, const sweep_target& ring,
                          std::uint64_t first, std::uint64_t end) {
  const pixel_mover mover{job.cells.sensor, job.cells.remap, data.table};
  const dtype type = job.cells.output_type;
  const std::uint64_t counted_bytes = costs_.scratch_bytes;
  kernels_->rectify({{mover, job.footprint}, data.map},
                    reinterpret_cast<const double*>(ring.data.output),
                    (end - first) * job.cells.channels, type,
                    data.output + first * job.cells.values() * size_of(type));
  if (first > 0) costs_.scratch_bytes = counted_bytes;  // It reused the first bins' scratch.
}

std::byte* host_worker::unfinished(const job_operation& job, std::byte* output) {
  if (!job.has_finisher()) return output;
  if (job.finish.finisher == finisher::normalize &&
      job.finish.output_type == job.cells.output_type) {
    return unfinished_ = output;
  }
  const std::uint64_t size_bytes = job.length * job.cells.values() * size_of(job.cells.output_type);
  return unfinished_ = unfinished_scratch_.reserve<std::byte>(size_bytes, costs_);
}

void host_worker::finish(const job_operation& job, std::byte* output) {
  if (job.has_finisher()) finisher_.finish(job, unfinished_, output);
}

}  // namespace densefold::detail
