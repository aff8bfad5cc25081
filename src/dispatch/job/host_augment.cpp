// A worker's part in augmenting a sample. dispatch/operations/augment.hpp has the arithmetic.

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/cancellation.hpp"
#include "dispatch/job/host_worker.hpp"

namespace densefold::detail {
namespace {

/// Gives one slice after another its perturbed events.
class slice_feeder {
 public:
  slice_feeder(host_kernels& kernels, const perturber& changes, accumulator kind)
      : kernels_(kernels),
        changes_(changes),
        needs_times_(kind != accumulator::count && kind != accumulator::net) {}

  /// The events are in order. Event i has the rank `first_rank + i`, and came with that index
  /// unless there are `indices` for the ranks.
  void add_events(const perturbed_slice& in, const event_reader& events, std::uint64_t first_rank,
                  std::span<const std::uint64_t> indices) {
    for (std::uint64_t done = 0; done < events.count; done += perturbed_block::room) {
      const event_reader part =
          events.subrange(done, std::min(done + perturbed_block::room, events.count));
      const auto [size, first_us, last_us] = summary_by_ends(part);
      if (changes_.keeps_none(first_us, last_us)) continue;
      if (indices.empty()) {
        std::iota(block_.index, block_.index + size, first_rank + done);
      } else {
        std::copy_n(&indices[first_rank + done], size, block_.index);
      }
      const bool moves_times = needs_times_ || !changes_.keeps_all(first_us, last_us, in);
      kernels_.perturb(changes_, part, moves_times, block_);
      if (moves_times) move_times(in, size);
      add_block(in, size);
    }
  }

  /// The noise is in order of its keys.
  void add_noise(const perturbed_slice& in, std::span<const plain_event> noise) {
    auto next = std::ranges::lower_bound(noise, in.own.begin, {}, &plain_event::t);
    const auto has_more = [&] { return next != noise.end() && next->t < in.own.end; };
    while (has_more()) {
      std::size_t size = 0;
      for (; size < perturbed_block::room && has_more(); ++size, ++next) {
        block_.t[size] = next->t;
        block_.x[size] = static_cast<std::uint16_t>(next->x);
        block_.y[size] = static_cast<std::uint16_t>(next->y);
        block_.p[size] = static_cast<std::int8_t>(next->p);
      }
      add_block(in, size);
    }
  }

 private:
  static std::int64_t first_key(const perturbed_slice& in) {
    return std::max(in.own.begin, in.covered.begin);
  }

  void move_times(const perturbed_slice in, std::size_t size) {
    // With copies, the compiler need not load them again after each store.
    const perturber changes = changes_;
    for (std::size_t i = 0; i < size; ++i) {
      std::int64_t t = block_.t[i];
      const bool is_kept = changes.move_time(block_.time_step[i], in, t);
      block_.t[i] = is_kept ? t : first_key(in);
      block_.x[i] |= is_kept ? 0 : perturbed_block::dropped;
    }
  }

  void add_block(const perturbed_slice& in, std::size_t size) {
    // The kernels are quickest on times that are in order.
    if (!needs_times_) std::fill_n(block_.t, size, first_key(in));
    const auto column = []<class T>(const T* values) {
      return field_reader{reinterpret_cast<const std::byte*>(values), sizeof(T), dtype_of<T>()};
    };
    std::array<buffer, 4> parts;
    kernels_.attach(
        columns_of({column(block_.t), column(block_.x), column(block_.y), column(block_.p), size},
                   memory_kind::host, parts));
    while (kernels_.take_chunk()) kernels_.sweep_to(in.own.end);
  }

  host_kernels& kernels_;
  const perturber& changes_;
  bool needs_times_;
  perturbed_block block_;
};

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

/// The job for kernels that are given each slice's events, checked but in any order.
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
  perturbed_slice in = perturbed_slice::of({}, grid, job.bins.axis());
  noise_.resize(in.covered.end > in.covered.begin ? num_noise : 0);
  for (std::size_t j = 0; j < noise_.size(); ++j) {
    noise_[j] = changes.noise_event(window, in.covered, j);
  }
  std::ranges::sort(noise_, {}, &plain_event::t);

  edge_finder begins(events, changes.scaler(), in.is_by_time);
  edge_finder ends = begins;
  edge_finder reach_begins = begins;
  edge_finder reach_ends = begins;
  sweep_target cells = job.has_map ? ring_before_map(job, data) : sweep_target{job, data};
  cells.data.placements = nullptr;
  kernels_->begin(for_given_events(cells.job, grid), cells.data);
  slice_feeder feeder(*kernels_, changes, kind);
  const std::uint64_t num_slices = std::min(grid.size, job.length);
  for (std::uint64_t k = 0; k < num_slices; ++k) {
    throw_if_cancelled();
    const slice edges = added_by(grid, k, kind);
    in.own = {edges.begin, edges.end};
    if (data.placements != nullptr) {
      data.placements[k] = {
          {grid[k].begin, edges.end}, begins.rank_at(edges.begin), ends.rank_at(edges.end)};
    }
    kernels_->open(edges);
    const interval reach = in.reach(changes.rule());
    const ordered_events::cut first{reach_begins.rank_at(reach.begin)};
    feeder.add_events(in, events.between(first, {reach_ends.rank_at(reach.end)}), first.rank,
                      stored_indices_);
    feeder.add_noise(in, noise_);
    kernels_->close(in.own);
    const std::uint64_t slot = k % cells.job.length;
    if (job.has_map && (slot + 1 == cells.job.length || k + 1 == num_slices)) {
      kernels_->complete(k + 1);
      rectify(job, data, cells, k - slot, k + 1);
    }
  }
  kernels_->complete(num_slices);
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
