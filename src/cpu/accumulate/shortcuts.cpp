#include "cpu/accumulate/shortcuts.hpp"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/cancellation.hpp"
#include "cpu/accumulate/feed.hpp"
#include "dispatch/job/host_worker.hpp"

namespace densefold::detail::cpu {

struct alignas(64) shortcuts::run {
  std::size_t first_slice = 0;
  std::size_t end_slice = 0;
  std::uint64_t first_event = 0;
  std::uint64_t end_event = 0;
  event_tally tally{};
  bool is_valid = false;  ///< Its events are in order, also with the one before them.

  /// Calls `use(k, events)` with the events of each slice in turn, a chunk at a time.
  template <class Use>
  void take(const shortcuts& owner, const Use& use) {
    constexpr std::size_t room = 2 * block_events;
    alignas(64) std::int32_t cells[room];
    alignas(64) std::int32_t times[room];
    const accumulation& job = owner.job_;
    intake seen{job.op.sensor, job.op.rules};
    if (first_event > 0) seen.tick(owner.events_.t[first_event - 1]);
    if (first_event > 0 && !is_valid_time(seen.clock.latest_us)) return;
    stager rules(seen);
    rules.begin(job.op, job.mover);
    rules.set_input(owner.events_.subrange(first_event, end_event));
    const std::uint64_t size = end_event - first_event;
    std::size_t k = first_slice;
    for (speculative_chunk next; next.first < size; next.first += next.size) {
      next.cells = cells;
      next.times = times;
      next.size = std::min<std::uint64_t>({room, owner.shared_.chunk_events(), size - next.first});
      if (is_cancelled()) return;
      rules.stage(next);
      rules.confirm(next);
      if (seen.fault) return;
      const std::uint64_t first = first_event + next.first;
      const auto place_of = [&](std::uint64_t i) {
        return std::clamp(i, first, first + next.size) - first;
      };
      for (; k < end_slice && owner.placements_[k].first < first + next.size; ++k) {
        const placement& own = owner.placements_[k];
        staged_chunk part = next;
        static_cast<staged_events&>(part) = next.subrange(place_of(own.first), place_of(own.end));
        use(k, part);
        if (own.end > first + next.size) break;
      }
    }
    tally = seen.tally;
    is_valid = true;
  }

  /// Adds its tally to `report`. If the run is not valid, a fault has the caller start again.
  void add_to(sample_report& report) const {
    detail::add_to(report.tally, tally);
    if (!is_valid) report.fault.kind = fault_kind::time_jump;
  }
};

std::optional<sample_report> shortcuts::try_job(const job_operation& job, const job_data& data,
                                                const slice_grid& grid, const event_reader& events,
                                                unsigned num_threads) {
  const accumulate_rule& op = job.cells;
  const bool counts = op.accumulator == accumulator::count && grid.size >= num_threads;
  const bool is_sum = op.accumulator == accumulator::net ||
                      (op.accumulator == accumulator::weighted && weighted_cells::packs(op));
  const bool sums = is_sum && num_threads <= max_planes &&
                    grid.size * num_threads * op.cells() <= 2 * events.count;
  if (!counts && !sums) return std::nullopt;

  const std::span slices(slice_scratch_.reserve<slice>(grid.size, shared_.costs), grid.size);
  placements_ = {placement_scratch_.reserve<placement>(grid.size, shared_.costs), grid.size};
  const ordered_events all{events};
  const auto rank_of = [&](std::int64_t key) {
    return (job.bins.axis() == slice_axis::time ? all.at_time(key) : all.at_rank(key)).rank;
  };
  for (std::size_t k = 0; k < slices.size(); ++k) {
    const slice own = slices[k] = added_by(grid, k, op.accumulator);
    if (k > 0 && slices[k - 1].end > own.begin) return std::nullopt;
    // The times have not been checked yet, so the ranks may come in any order.
    const std::uint64_t first = std::max(rank_of(own.begin), k > 0 ? placements_[k - 1].end : 0);
    placements_[k] = {{grid[k].begin, own.end}, first, std::max(rank_of(own.end), first)};
  }
  job_ = accumulation::of(job, data, slices);
  events_ = events;

  std::optional<sample_report> report;
  if (counts) {
    report = count_by_slices(num_threads);
  } else if (op.accumulator == accumulator::net) {
    report = sum_in_private_planes<net_cells>(num_threads);
  } else {
    report = sum_in_private_planes<weighted_cells>(num_threads);
  }
  if (!report) return std::nullopt;
  if (events.count > 0) report->events = {events.count, events.t[0], events.t[events.count - 1]};
  report->length = grid.size;
  if (data.placements != nullptr) std::ranges::copy(placements_, data.placements);
  return report;
}

std::uint64_t shortcuts::start_of(std::size_t k) const {
  return k == 0 ? 0 : k == placements_.size() ? events_.count : placements_[k].first;
}

/// Returns nothing if one thread would get much more than its share of the events.
std::optional<sample_report> shortcuts::count_by_slices(unsigned num_threads) {
  constexpr std::size_t runs_per_thread = 8;
  const std::size_t num_slices = placements_.size();
  const std::size_t size = std::min(num_slices, runs_per_thread * num_threads);
  const std::span runs(run_scratch_.reserve<run>(size, shared_.costs), size);
  std::array<std::uint64_t, max_bands> loads{};
  const std::span thread_loads = std::span(loads).first(num_threads);
  for (std::size_t i = 0; i < size; ++i) {
    const std::size_t first = i * num_slices / size;
    const std::size_t end = (i + 1) * num_slices / size;
    std::construct_at(&runs[i], first, end, start_of(first), start_of(end));
    *std::ranges::min_element(thread_loads) += start_of(end) - start_of(first);
  }
  const std::uint64_t share = events_.count / num_threads;
  if (std::ranges::max(thread_loads) > share + share / 4) return std::nullopt;

  std::atomic<std::size_t> next = 0;
  shared_.pool.run(num_threads, num_threads, [&](std::size_t) {
    for (std::size_t i = next++; i < size; i = next++) {
      count(runs[i]);
      if (!runs[i].is_valid) next = size;
    }
  });
  sample_report report;
  for (const run& each : runs) each.add_to(report);
  return report;
}

void shortcuts::count(run& mine) const {
  count_cells counts;
  counts.begin(job_);
  band_state all{band::of(0, 1, job_.op.cells()), {}};
  std::size_t num_opened = mine.first_slice;
  const auto open_before = [&](std::size_t end) {
    while (num_opened < end) counts.open(all, num_opened++);
  };
  mine.take(*this, [&](std::size_t k, const staged_chunk& events) {
    open_before(k + 1);
    counts.add_own(all, k, events);
  });
  if (mine.is_valid) open_before(mine.end_slice);
  mine.tally.saturated = counts.saturated();
}

template <class Store>
sample_report shortcuts::sum_in_private_planes(unsigned num_threads) {
  const std::uint32_t num_cells = job_.op.cells();
  std::array<Store, max_planes> stores;
  for (unsigned i = 0; i < num_threads; ++i) stores.at(i).begin(job_, planes_[i], shared_.costs);
  shared_.pool.run(num_threads, num_threads, [&](std::size_t i) {
    band_state all{band::of(0, 1, num_cells), {}};
    stores[i].open(all, 0);
  });

  sample_report report;
  for (std::size_t k = 0; k < placements_.size(); ++k) {
    const std::uint64_t first = start_of(k);
    const std::uint64_t size = start_of(k + 1) - first;
    const unsigned num_runs = size > num_cells / 8 ? num_threads : 1;
    std::array<run, max_planes> runs;
    shared_.pool.run(num_runs, num_runs, [&](std::size_t i) {
      band_state all{band::of(0, 1, num_cells), {}};
      runs[i] = {k, k + 1, first + size * i / num_runs, first + size * (i + 1) / num_runs};
      runs[i].take(*this, [&](std::size_t, const staged_chunk& events) {
        stores[i].add_own(all, k, events);
      });
    });
    for (const run& each : std::span(runs).first(num_runs)) each.add_to(report);
    if (report.fault) break;

    // The bands are small, so that each is still in the cache when it is closed after merging.
    shared_.pool.run(num_threads, max_bands, [&](std::size_t part) {
      band_state mine{band::of(part, max_bands, num_cells), {}};
      for (unsigned i = 1; i < num_runs; ++i) stores[0].merge_from(mine, stores[i]);
      stores[0].close(mine, k);
    });
  }
  return report;
}

}  // namespace densefold::detail::cpu
