#include "cpu/accumulate/segments.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "base/cancellation.hpp"
#include "cpu/accumulate/feed.hpp"

namespace densefold::detail::cpu {

/// Consecutive events that one thread takes all the way to their cells, with no band to select and
/// no round to wait for. A segment is found by bisection, and assumes that it can start a new
/// clock. That is checked afterwards. It holds unless time has jumped, or is out of order just
/// where two segments meet.
struct alignas(64) event_segment {
  std::size_t first_slice = 0;
  std::size_t end_slice = 0;
  std::uint64_t first_event = 0;
  std::uint64_t end_event = 0;
  event_tally tally{};
  bool is_valid = false;

  /// The index at which slice k starts. If times are out of order, one of the places where they
  /// reach the slice's `begin`.
  static std::uint64_t start_of(const accumulation& job, const event_reader& events,
                                std::size_t k) {
    if (k == 0 || k == job.slices.size()) return k == 0 ? 0 : events.count;
    const std::int64_t begin = job.slices[k].begin;
    if (job.op.axis == slice_axis::index) return std::clamp<std::int64_t>(begin, 0, events.count);
    return first_not<std::uint64_t>(0, events.count,
                                    [&](std::uint64_t i) { return events.t[i] < begin; });
  }

  /// Calls `use` on each chunk. Sets `is_valid`, and all of the tally but `outside_windows`.
  template <class Use>
  void take(const accumulation& job, const event_reader& events, std::size_t chunk_events,
            const Use& use) {
    constexpr std::size_t room = 2 * block_events;
    alignas(64) std::int32_t cells[room];
    alignas(64) std::int32_t times[room];
    stager rules;
    rules.begin(job.op, job.mover);
    rules.set_input(events.subrange(first_event, end_event));
    const std::uint64_t size = end_event - first_event;
    for (speculative_chunk next; next.first < size; next.first += next.size) {
      next.cells = cells;
      next.times = times;
      next.size = std::min<std::uint64_t>({room, chunk_events, size - next.first});
      if (is_cancelled()) return;
      rules.stage(next);
      rules.confirm(next);
      if (rules.fault().kind != fault_kind::none || rules.tally().clock_restarts > 0) return;
      next.first_index += first_event;
      use(next);
    }
    tally = rules.tally();
    is_valid = size == 0 || is_followed_in_order(job, events, rules.clock().latest_us);
  }

  /// Whether no event here belongs to a later slice, and the next segment may start a new clock.
  bool is_followed_in_order(const accumulation& job, const event_reader& events,
                            std::int64_t latest_us) const {
    const bool has_later_event = job.op.axis == slice_axis::time && end_slice < job.slices.size() &&
                                 latest_us >= job.slices[end_slice].begin;
    if (has_later_event) return false;
    if (end_event == events.count) return true;
    const std::int64_t next_us = events.t[end_event];
    return is_valid_time(next_us) && next_us >= latest_us &&
           next_us - latest_us <= job.op.rules.max_gap_us;
  }
};

namespace {

constexpr std::size_t segments_per_thread = 8;

bool are_disjoint(std::span<const slice> slices) {
  const auto overlap = [](const slice& a, const slice& b) { return a.end > b.begin; };
  return std::ranges::adjacent_find(slices, overlap) == slices.end();
}

void count_segment(event_segment& mine, const accumulation& job, const event_reader& events,
                   std::size_t chunk_events) {
  const std::uint64_t slice_bytes = job.output.size_bytes / job.slices.size();
  const std::size_t num_slices = mine.end_slice - mine.first_slice;
  const accumulation part{
      job.op, job.slices.subspan(mine.first_slice, num_slices),
      to_write(job.output.data + mine.first_slice * slice_bytes, num_slices * slice_bytes),
      job.mover};
  count_cells counts;
  counts.begin(part);
  band_accumulator all_cells(part, counts, band::of(0, 1, job.op.cells()));
  mine.take(job, events, chunk_events, [&](const staged_chunk& next) { all_cells.take(next); });
  all_cells.finish();
  mine.tally.outside_windows = all_cells.outside_windows();
  mine.tally.saturated = counts.saturated();
}

}  // namespace

std::optional<event_tally> parallel_slices::try_job(const accumulation& job,
                                                    const event_reader& events,
                                                    unsigned num_threads,
                                                    std::size_t chunk_events) {
  if (job.slices.size() < num_threads || !are_disjoint(job.slices)) return std::nullopt;
  const std::span<event_segment> segments = divide(job, events, num_threads);
  if (segments.empty()) return std::nullopt;

  std::atomic<std::size_t> next = 0;
  shared_.pool.run(num_threads, num_threads, [&](std::size_t) {
    for (std::size_t i = next++; i < segments.size(); i = next++) {
      count_segment(segments[i], job, events, chunk_events);
      if (!segments[i].is_valid) next = segments.size();
    }
  });

  event_tally tally;
  for (const event_segment& each : segments) {
    if (!each.is_valid) return std::nullopt;
    add_to(tally, each.tally);
  }
  return tally;
}

/// Returns no segments if one thread would get much more than its share of the events.
std::span<event_segment> parallel_slices::divide(const accumulation& job,
                                                 const event_reader& events, unsigned num_threads) {
  const std::size_t num_slices = job.slices.size();
  const std::size_t size = std::min(num_slices, segments_per_thread * num_threads);
  const std::span segments(scratch_.reserve<event_segment>(size, shared_.costs), size);
  std::array<std::uint64_t, max_bands> loads{};
  const std::span thread_loads = std::span(loads).first(num_threads);
  for (std::uint64_t i = 0, first = 0; i < size; ++i) {
    const std::size_t end_slice = (i + 1) * num_slices / size;
    const std::uint64_t end = event_segment::start_of(job, events, end_slice);
    std::construct_at(&segments[i], i * num_slices / size, end_slice, first, end);
    *std::ranges::min_element(thread_loads) += end - first;
    first = end;
  }
  const std::uint64_t share = events.count / num_threads;
  return std::ranges::max(thread_loads) <= share + share / 4 ? segments
                                                             : std::span<event_segment>();
}

std::optional<event_tally> private_planes::try_job(const accumulation& job,
                                                   const event_reader& events, unsigned num_threads,
                                                   std::size_t chunk_events) {
  const std::uint64_t merged_cells = job.slices.size() * num_threads * job.op.cells();
  if (job.slices.empty() || num_threads > max_threads || merged_cells > 2 * events.count) {
    return std::nullopt;
  }
  if (job.op.accumulator == accumulator::net)
    return run<net_cells>(job, events, num_threads, chunk_events);
  if (!weighted_cells::packs(job.op)) return std::nullopt;
  return run<weighted_cells>(job, events, num_threads, chunk_events);
}

template <class Store>
std::optional<event_tally> private_planes::run(const accumulation& job, const event_reader& events,
                                               unsigned num_threads, std::size_t chunk_events) {
  const std::uint32_t num_cells = job.op.cells();
  std::array<Store, max_threads> stores;
  for (unsigned i = 0; i < num_threads; ++i) stores[i].begin(job, planes_[i], shared_.costs);
  shared_.pool.run(num_threads, num_threads, [&](std::size_t i) {
    band_state all{band::of(0, 1, num_cells)};
    stores[i].open(all, 0);
  });

  event_tally tally;
  for (std::size_t k = 0; k < job.slices.size(); ++k) {
    const std::uint64_t first = event_segment::start_of(job, events, k);
    const std::uint64_t size = event_segment::start_of(job, events, k + 1) - first;
    const unsigned num_segments = size > num_cells / 8 ? num_threads : 1;
    std::array<event_segment, max_threads> segments;
    shared_.pool.run(num_segments, num_segments, [&](std::size_t i) {
      band_state all{band::of(0, 1, num_cells)};
      std::uint64_t outside_windows = 0;
      segments[i] = {k, k + 1, first + size * i / num_segments,
                     first + size * (i + 1) / num_segments};
      segments[i].take(job, events, chunk_events, [&](const staged_chunk& next) {
        const std::size_t begin = next.count_before(job.op.axis, job.slices[k].begin);
        const std::size_t end = next.count_before(job.op.axis, job.slices[k].end);
        stores[i].add_own(all, k, next, begin, end);
        outside_windows += next.size - (end - begin);
      });
      segments[i].tally.outside_windows = outside_windows;
    });
    for (const event_segment& each : std::span(segments).first(num_segments)) {
      if (!each.is_valid) return std::nullopt;
      add_to(tally, each.tally);
    }

    // The bands are small, so that each is still in the cache when it is closed after merging.
    shared_.pool.run(num_threads, max_bands, [&](std::size_t part) {
      band_state mine{band::of(part, max_bands, num_cells)};
      for (unsigned i = 1; i < num_segments; ++i) stores[0].merge_from(mine, stores[i]);
      stores[0].close(mine, k);
    });
  }
  return tally;
}

}  // namespace densefold::detail::cpu
