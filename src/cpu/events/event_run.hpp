#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/cancellation.hpp"
#include "cpu/events/cell_store.hpp"
#include "cpu/events/stager.hpp"

namespace densefold::detail::cpu {

/// Consecutive events that one thread takes all the way to their cells, with no band to select and
/// no round to wait for. They are found by bisection, and start with a clock of their own. That is
/// checked afterwards: it is right unless time is out of order just where two runs meet, or has
/// jumped.
struct alignas(64) event_run {
  std::size_t first_slice = 0;
  std::size_t end_slice = 0;
  std::uint64_t first_event = 0;
  std::uint64_t end_event = 0;
  event_tally tally{};
  bool is_right = false;

  /// Where the runs of slice k begin. With times in any order, some place where they reach it.
  static std::uint64_t start_of(const accumulation& job, const event_reader& events,
                                std::size_t k) {
    if (k == 0 || k == job.slices.size()) return k == 0 ? 0 : events.count;
    const std::int64_t begin = job.slices[k].begin;
    if (job.op.axis == slice_axis::index) return std::clamp<std::int64_t>(begin, 0, events.count);
    return first_not<std::uint64_t>(0, events.count,
                                    [&](std::uint64_t i) { return events.t[i] < begin; });
  }

  /// Gives `use` each piece. Sets `is_right`, and all of the tally but
  /// `outside_windows`.
  template <class Use>
  void take(const accumulation& job, const event_reader& events, std::size_t piece_events,
            const Use& use) {
    constexpr std::size_t room = 2 * block_events;
    alignas(64) std::int32_t cells[room];
    alignas(64) std::int32_t times[room];
    stager rules;
    rules.begin(job.op, job.mover);
    rules.start_block(events.subrange(first_event, end_event));
    const std::uint64_t size = end_event - first_event;
    for (draft next; next.first < size; next.first += next.size) {
      next.cells = cells;
      next.times = times;
      next.size = std::min<std::uint64_t>({room, piece_events, size - next.first});
      if (is_cancelled()) return;
      rules.write(next);
      rules.confirm(next);
      if (rules.fault().kind != fault_kind::none || rules.tally().clock_restarts > 0) return;
      next.first_index += first_event;
      use(next);
    }
    tally = rules.tally();
    is_right = size == 0 || is_followed_in_order(job, events, rules.clock().latest_us);
  }

  /// Whether it had no event of a later slice, and the next event was right to start a clock.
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

}  // namespace densefold::detail::cpu
