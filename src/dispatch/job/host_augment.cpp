// A worker's part in augmenting a sample. dispatch/operations/augment.hpp has the arithmetic.

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/cancellation.hpp"
#include "dispatch/event_columns.hpp"
#include "dispatch/job/host_worker.hpp"

namespace densefold::detail {
namespace {

/// Some events in the types that the kernels load. It is small enough to stay in the cache.
struct event_block {
  static constexpr std::size_t room = 2048;

  std::int64_t t[room];
  std::uint16_t x[room];
  std::uint16_t y[room];
  std::int8_t p[room];

  void load(const event_reader& events, std::uint64_t first, std::size_t size) {
    read_integers(events.t, first, size, t);
    read_coordinates(events.x, first, size, x);
    read_coordinates(events.y, first, size, y);
    read_integers(events.p, first, size, p);
  }
  plain_event operator[](std::size_t i) const { return {t[i], x[i], y[i], p[i]}; }
  void set(std::size_t i, const plain_event& event) {
    t[i] = event.t;
    x[i] = static_cast<std::uint16_t>(event.x);
    y[i] = static_cast<std::uint16_t>(event.y);
    p[i] = static_cast<std::int8_t>(event.p);
  }

  /// Adds the first `size` to the slice that is open.
  void add_to(host_kernels& kernels, accumulator kind, const perturbed_slice& in,
              std::size_t size) {
    if (size == 0) return;
    // The kernels are quickest on times that are in order, and sums of whole events need none.
    if (kind == accumulator::count || kind == accumulator::net) {
      std::fill_n(t, size, std::max(in.own.begin, in.covered.begin));
    }
    const auto column = []<class T>(const T* values) {
      return field_reader{reinterpret_cast<const std::byte*>(values), sizeof(T), dtype_of<T>()};
    };
    std::array<buffer, 4> parts;
    kernels.attach(
        columns_of({column(t), column(x), column(y), column(p), size}, memory_kind::host, parts));
    while (kernels.take_chunk()) kernels.sweep_to(in.own.end);
  }
};

/// The job for kernels that are given each slice's events, checked but in any order.
job_operation for_given_events(job_operation job, const slice_grid& grid) {
  job.cells = with_weights_of(grid, job.cells);
  job.cells.rules = {.max_backstep_us = events::no_limit, .max_gap_us = events::no_limit};
  if (job.bins.axis() == slice_axis::rank) job.bins.mode = slicing_mode::time_bins;
  job.stream = {};
  return job;
}

template <class Value>
void gather_plane(std::span<const std::int32_t> sources, const std::byte* from, std::byte* to) {
  const auto* const values = reinterpret_cast<const Value*>(from);
  auto* const out = reinterpret_cast<Value*>(to);
  for (std::size_t i = 0; i < sources.size(); ++i) out[i] = sources[i] < 0 ? 0 : values[sources[i]];
}

}  // namespace

sample_report host_worker::make_perturbed(const job_operation& job, const job_data& data,
                                          const event_reader& events) {
  sample_report report;
  const ordered_events all = order(job, events, report, &stored_indices_);
  if (report.fault) return report;
  const perturber changes(data.augment->perturbation, job.outer(), report.events,
                          {job.cells.sensor, job.cells.remap, data.table},
                          normal_quantiles().data());
  const time_scaler& scaler = changes.scaler();
  const slice_grid grid = plan_slices(job.outer(), scaler(report.events), data.times);
  report.length = std::min(grid.size, job.length);
  const auto make = [&](const job_operation& part, const job_data& own,
                        const perturbed_segment& segment) {
    const sample_report made = through_map_and_finisher(
        part, own, segment.events.events.count + changes.rule().noise_events,
        [&](const job_operation& swept, const job_data& cells) {
          return sweep_perturbed(swept, cells, changes, segment);
        });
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

  const scaled_order<ordered_events> scaled{events, changes.scaler()};
  const auto rank_at = [&](std::int64_t key) {
    return (in.is_by_time ? scaled.at_time(key) : scaled.at_rank(segment.events.first_rank + key))
        .rank;
  };
  job_data cells = data;
  cells.placements = nullptr;
  kernels_->begin(for_given_events(job, grid), cells);
  event_block block;
  const std::uint64_t num_slices = std::min(grid.size, job.length);
  for (std::uint64_t k = 0; k < num_slices; ++k) {
    throw_if_cancelled();
    const slice edges = added_by(grid, k, kind);
    in.own = {edges.begin, edges.end};
    if (data.placements != nullptr) {
      data.placements[k] = {{grid[k].begin, edges.end}, rank_at(edges.begin), rank_at(edges.end)};
    }
    kernels_->open(edges);
    const interval reach = in.reach(changes.rule());
    const std::uint64_t end = rank_at(reach.end);
    for (std::uint64_t first = rank_at(reach.begin); first < end; first += event_block::room) {
      const std::size_t size = std::min<std::uint64_t>(end - first, event_block::room);
      block.load(events.events, first - events.first_rank, size);
      std::size_t num_kept = 0;
      for (std::size_t i = 0; i < size; ++i) {
        plain_event event = block[i];
        const std::uint64_t rank = first + i;
        const bool is_kept =
            changes.perturb(stored_indices_.empty() ? rank : stored_indices_[rank], in, event);
        block.set(num_kept, event);
        num_kept += is_kept ? 1 : 0;
      }
      block.add_to(*kernels_, kind, in, num_kept);
    }
    auto noise = std::ranges::lower_bound(noise_, edges.begin, {}, &plain_event::t);
    const auto has_noise = [&] { return noise != noise_.end() && noise->t < edges.end; };
    while (has_noise()) {
      std::size_t size = 0;
      while (size < event_block::room && has_noise()) block.set(size++, *noise++);
      block.add_to(*kernels_, kind, in, size);
    }
    kernels_->close(in.own);
  }
  kernels_->complete(num_slices);
  return {.tally = {.saturated = kernels_->seen().tally.saturated}};
}

void host_worker::resample(const job_operation& job, const resampling& rule,
                           const std::byte* tensor, std::uint64_t index, std::uint64_t num_samples,
                           std::byte* output) {
  const events::sensor_size size = job.cells.picture();
  const std::uint64_t pixels = job.cells.pixels();
  const std::span sources(source_scratch_.reserve<std::int32_t>(pixels, costs_), pixels);
  for (std::int32_t y = 0; y < size.height; ++y) {
    for (std::int32_t x = 0; x < size.width; ++x) {
      const events::pixel from = rule.source_of(size, x, y);
      sources[y * size.width + x] = from.y * size.width + from.x;
    }
  }
  const std::uint64_t value_bytes = size_of(job.output_type());
  const auto gather = value_bytes == 1   ? gather_plane<std::uint8_t>
                      : value_bytes == 2 ? gather_plane<std::uint16_t>
                      : value_bytes == 4 ? gather_plane<std::uint32_t>
                                         : gather_plane<std::uint64_t>;
  for (std::uint64_t first = 0; first < job.sample_values(); first += pixels) {
    gather(sources, tensor + first * value_bytes,
           output + job.place_of(index, num_samples, first) * value_bytes);
  }
}

}  // namespace densefold::detail
