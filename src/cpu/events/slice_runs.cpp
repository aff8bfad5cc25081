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

}  // namespace

bool slice_runs::try_job(const accumulation& job, const event_reader& events, unsigned num_threads,
                         std::size_t piece_events) {
  if (job.op.accumulator != accumulator::count || job.slices.size() < num_threads ||
      !are_disjoint(job.slices)) {
    return false;
  }
  job_ = job;
  events_ = events;
  const std::span<run> runs = divide(num_threads);
  if (runs.empty()) return false;

  const std::size_t room = 2 * std::min(piece_events, 2 * block_events);
  auto* staging = staging_scratch_.reserve<std::int32_t>(num_threads * room, shared_.costs);
  std::atomic<std::size_t> next = 0;
  shared_.pool.run(num_threads, num_threads, [&](std::size_t thread) {
    for (std::size_t i = next++; i < runs.size(); i = next++) {
      take(runs[i], {staging + thread * room, room});
      if (!runs[i].is_right) next = runs.size();
    }
  });

  tally_ = {};
  for (const run& each : runs) add_to(tally_, each.tally);
  return std::ranges::all_of(runs, &run::is_right);
}

/// With times in any order, this gives some place where they pass the threshold.
std::uint64_t slice_runs::count_before(std::int64_t threshold) const {
  if (job_.op.axis == slice_axis::index) {
    return std::clamp<std::int64_t>(threshold, 0, events_.count);
  }
  return first_not<std::uint64_t>(0, events_.count,
                                  [&](std::uint64_t i) { return events_.t[i] < threshold; });
}

/// None if one thread would be left with much more than its share of the events.
std::span<slice_runs::run> slice_runs::divide(unsigned num_threads) {
  const std::size_t num_slices = job_.slices.size();
  const std::size_t size = std::min(num_slices, runs_per_thread * num_threads);
  const std::span runs(run_scratch_.reserve<run>(size, shared_.costs), size);
  std::array<std::uint64_t, max_bands> loads{};
  const std::span thread_loads = std::span(loads).first(num_threads);
  for (std::uint64_t i = 0, first = 0; i < size; ++i) {
    const std::size_t end_slice = (i + 1) * num_slices / size;
    const std::uint64_t end =
        i + 1 < size ? count_before(job_.slices[end_slice].begin) : events_.count;
    std::construct_at(&runs[i], i * num_slices / size, end_slice, first, end);
    *std::ranges::min_element(thread_loads) += end - first;
    first = end;
  }
  const std::uint64_t share = events_.count / num_threads;
  return std::ranges::max(thread_loads) <= share + share / 4 ? runs : std::span<run>();
}

void slice_runs::take(run& mine, std::span<std::int32_t> staging) const {
  const std::uint64_t slice_bytes = job_.output.size_bytes / job_.slices.size();
  const std::size_t num_slices = mine.end_slice - mine.first_slice;
  const accumulation part{
      job_.op, job_.slices.subspan(mine.first_slice, num_slices),
      to_write(job_.output.data + mine.first_slice * slice_bytes, num_slices * slice_bytes),
      job_.mover};
  count_cells counts;
  counts.begin(part);
  band_sweep sweep(part, counts, band::of(0, 1, job_.op.cells()));

  stager rules;
  rules.begin(job_.op, job_.mover);
  rules.start_block(events_.subrange(mine.first_event, mine.end_event));
  const std::size_t piece_events = staging.size() / 2;
  const std::uint64_t size = mine.end_event - mine.first_event;
  for (draft next; next.first < size; next.first += next.size) {
    next.cells = staging.data();
    next.times = next.cells + piece_events;
    next.size = std::min<std::uint64_t>(piece_events, size - next.first);
    rules.write(next);
    rules.confirm(next);
    if (rules.fault().kind != fault_kind::none || rules.tally().clock_restarts > 0) return;
    next.first_index += mine.first_event;
    sweep.take(next);
  }
  sweep.finish();
  mine.tally = rules.tally();
  mine.tally.outside_windows = sweep.outside_windows();
  mine.is_right = size == 0 || is_followed_in_order(mine, rules.clock().latest_us);
}

/// Whether this run had no event of a later one, and the next event was right to start a clock.
bool slice_runs::is_followed_in_order(const run& done, std::int64_t latest_us) const {
  const bool has_later_event = job_.op.axis == slice_axis::time &&
                               done.end_slice < job_.slices.size() &&
                               latest_us >= job_.slices[done.end_slice].begin;
  if (has_later_event) return false;
  if (done.end_event == events_.count) return true;
  const std::int64_t next_us = events_.t[done.end_event];
  return is_valid_time(next_us) && next_us >= latest_us &&
         next_us - latest_us <= job_.op.rules.max_gap_us;
}

}  // namespace densefold::detail::cpu
