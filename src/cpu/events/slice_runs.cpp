#include "cpu/events/slice_runs.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>

#include "cpu/events/band_sweep.hpp"
#include "cpu/events/count_cells.hpp"

namespace densefold::detail::cpu {
namespace {

constexpr std::size_t runs_per_thread = 8;

bool are_disjoint(std::span<const slice> slices) {
  const auto overlap = [](const slice& a, const slice& b) { return a.end > b.begin; };
  return std::ranges::adjacent_find(slices, overlap) == slices.end();
}

void count_run(event_run& mine, const accumulation& job, const event_reader& events,
               std::size_t piece_events) {
  const std::uint64_t slice_bytes = job.output.size_bytes / job.slices.size();
  const std::size_t num_slices = mine.end_slice - mine.first_slice;
  const accumulation part{
      job.op, job.slices.subspan(mine.first_slice, num_slices),
      to_write(job.output.data + mine.first_slice * slice_bytes, num_slices * slice_bytes),
      job.mover};
  count_cells counts;
  counts.begin(part);
  band_sweep sweep(part, counts, band::of(0, 1, job.op.cells()));
  mine.take(job, events, piece_events, [&](const piece& next) { sweep.take(next); });
  sweep.finish();
  mine.tally.outside_windows = sweep.outside_windows();
  mine.tally.saturated = counts.saturated();
}

}  // namespace

std::optional<event_tally> slice_runs::try_job(const accumulation& job, const event_reader& events,
                                               unsigned num_threads, std::size_t piece_events) {
  if (job.slices.size() < num_threads || !are_disjoint(job.slices)) return std::nullopt;
  const std::span<event_run> runs = divide(job, events, num_threads);
  if (runs.empty()) return std::nullopt;

  std::atomic<std::size_t> next = 0;
  shared_.pool.run(num_threads, num_threads, [&](std::size_t) {
    for (std::size_t i = next++; i < runs.size(); i = next++) {
      count_run(runs[i], job, events, piece_events);
      if (!runs[i].is_right) next = runs.size();
    }
  });

  event_tally tally;
  for (const event_run& each : runs) {
    if (!each.is_right) return std::nullopt;
    add_to(tally, each.tally);
  }
  return tally;
}

/// None if one thread would be left with much more than its share of the events.
std::span<event_run> slice_runs::divide(const accumulation& job, const event_reader& events,
                                        unsigned num_threads) {
  const std::size_t num_slices = job.slices.size();
  const std::size_t size = std::min(num_slices, runs_per_thread * num_threads);
  const std::span runs(scratch_.reserve<event_run>(size, shared_.costs), size);
  std::array<std::uint64_t, max_bands> loads{};
  const std::span thread_loads = std::span(loads).first(num_threads);
  for (std::uint64_t i = 0, first = 0; i < size; ++i) {
    const std::size_t end_slice = (i + 1) * num_slices / size;
    const std::uint64_t end = event_run::start_of(job, events, end_slice);
    std::construct_at(&runs[i], i * num_slices / size, end_slice, first, end);
    *std::ranges::min_element(thread_loads) += end - first;
    first = end;
  }
  const std::uint64_t share = events.count / num_threads;
  return std::ranges::max(thread_loads) <= share + share / 4 ? runs : std::span<event_run>();
}

}  // namespace densefold::detail::cpu
