// The cells that hold times: those of time surfaces and of TORE.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

#include "base/types.hpp"
#include "cpu/accumulate/cells.hpp"
#include "cpu/accumulate/scatter.hpp"
#include "dispatch/operations/event_math.hpp"

namespace densefold::detail::cpu {

bool accumulation::has_single_window(const job_operation& job, const job_data& data) {
  const accumulate_rule& op = job.cells;
  const bool is_in_order = op.rules.holds_times || op.rules.max_backstep_us == 0;
  return carries_over(op.accumulator) && is_float(op.output_type) && job.length == 1 &&
         job.stream.knows_whole && is_in_order && job.stream.whole.count <= op.cells() &&
         plan_slices(job.bins, job.stream.whole, data.times).size == 1;
}

void latest_cells::begin(const accumulation& job, host_scratch& scratch, call_costs& costs) {
  job_ = job;
  origin_us_ = job.slices.front().begin - 1;
  const std::size_t cells = (job.op.cells() + 15) / 16 * 16;
  narrow_ = scratch.reserve<std::int32_t>(cells * 3, costs);
  wide_ = reinterpret_cast<std::int64_t*>(narrow_ + cells);
}

void latest_cells::open(band_state& mine, std::size_t slice_index) const {
  const slice& s = job_.slice_at(slice_index);
  const bool widens = !mine.is_wide && std::max(s.end, s.anchor) - origin_us_ > INT32_MAX;
  if (slice_index > 0 && !widens) return;
  mine.for_each_strip(job_.op.cells(), [&](std::size_t first, std::size_t size) {
    if (slice_index == 0) std::fill_n(narrow_ + first, size, 0);
    if (widens) std::copy_n(narrow_ + first, size, wide_ + first);
  });
  mine.is_wide = widens;
}

void latest_cells::add(band_state& mine, std::size_t, const staged_events& events) const {
  with_stamps(mine, [&, base = events.base_us - origin_us_]<class Stamp>(Stamp* stamps) {
    const std::span plane(stamps, job_.op.cells());
    const auto stamp_of = [base, times = events.times](std::size_t i) {
      return static_cast<Stamp>(base + times[i]);
    };
    if (events.may_be_late) {
      scatter(plane, events, [=](Stamp& own, std::size_t i) { own = std::max(own, stamp_of(i)); });
    } else {
      scatter(plane, events, [=](Stamp& own, std::size_t i) { own = stamp_of(i); });
    }
  });
}

void latest_cells::close(band_state& mine, std::size_t slice_index) const {
  const slice& s = job_.slice_at(slice_index);
  const decay rule{s.anchor - origin_us_, s.fraction, job_.op.tau_us};
  write_band(job_, mine, slice_index, [&](std::size_t first, const output_strip& out) {
    with_stamps(mine, [&](const auto* stamps) { finish_stamps(stamps + first, rule, out); });
  });
}

namespace {

/// Between 2^29 and 2^29 + 2^30 before the slice's end.
std::int64_t tore_origin_for(const slice& s) { return (s.anchor - (1 << 29)) >> 30 << 30; }

/// Cuts some cells into strips of at most `most`, each within one channel, since TORE's two
/// channels are not adjacent in the output. Calls `visit(first_cell, num_cells)` for each.
template <class Visitor>
void for_each_in_channel(const accumulate_rule& op, std::size_t first, std::size_t size,
                         std::size_t most, const Visitor& visit) {
  for (const std::size_t end = first + size; first < end; first += size) {
    size = std::min({most, end - first, op.pixels() - first % op.pixels()});
    visit(first, size);
  }
}

/// A block's times as stamps. Those before the origin are at it.
void stamp_events(const staged_events& events, std::int64_t origin_us, std::int32_t* stamps) {
  // The sums are at most 2^31 - 1, and so can be taken modulo 2^32.
  const std::int64_t base = events.base_us - origin_us;
  const auto least = static_cast<std::int32_t>(std::clamp<std::int64_t>(-base, 0, INT32_MAX));
  for (std::size_t i = 0; i < events.size; ++i) {
    const auto stamp =
        static_cast<std::uint32_t>(base) + static_cast<std::uint32_t>(events.times[i]);
    stamps[i] = events.times[i] > least || base > 0 ? static_cast<std::int32_t>(stamp) : 0;
  }
}

}  // namespace

void recent_cells::begin(const accumulation& job, host_scratch& scratch, call_costs& costs) {
  job_ = job;
  stamps_ = scratch.reserve<std::int32_t>(job.op.values(), costs);
}

void recent_cells::open(band_state& mine, std::size_t slice_index) const {
  const std::int64_t origin_us = tore_origin_for(job_.slice_at(slice_index));
  if (slice_index > 0 && origin_us <= mine.origin_us) return;
  const std::int64_t step = slice_index > 0 ? origin_us - mine.origin_us : INT32_MAX;
  mine.origin_us = origin_us;
  mine.for_each_strip(job_.op.cells(), [&](std::size_t first, std::size_t size) {
    const std::span stamps(stamps_ + first * job_.op.depth, size * job_.op.depth);
    if (step >= INT32_MAX) return void(std::ranges::fill(stamps, 0));
    for (std::int32_t& stamp : stamps) stamp = std::max(stamp - static_cast<std::int32_t>(step), 0);
  });
}

void recent_cells::add(band_state& mine, std::size_t, const staged_events& events) const {
  constexpr std::size_t lead = 32;
  const std::size_t depth = job_.op.depth;
  const staged_events block = events;
  std::int32_t stamps[block_events];
  stamp_events(block, mine.origin_us, stamps);
  for (std::size_t i = 0; i < block.size; ++i) {
    __builtin_prefetch(stamps_ + block.cells[std::min(i + lead, block.size - 1)] * depth, 1);
    std::int32_t stamp = stamps[i];
    for (std::int32_t& held : std::span(stamps_ + block.cells[i] * depth, depth)) {
      stamp = std::min(stamp, std::exchange(held, std::max(held, stamp)));
    }
  }
}

void recent_cells::close(band_state& mine, std::size_t slice_index) const {
  constexpr std::size_t strip_cells = 256;
  const accumulate_rule& op = job_.op;
  const slice s = job_.slice_at(slice_index);
  const auto now = static_cast<std::int32_t>(s.anchor - mine.origin_us);
  const auto finish_strip = [&, depth = op.depth](std::size_t first, std::size_t size) {
    for (std::uint32_t rank = 0; rank < depth; ++rank) {
      std::int32_t stamps[strip_cells];
      const std::int32_t* held = stamps_ + first * depth + rank;
#pragma GCC unroll 4
      for (std::size_t i = 0; i < size; ++i) stamps[i] = held[i * depth];
      output_strip run = job_.strip(slice_index, recent_place(op, first, rank), size);
      run.bypass_cache = false;  // Bypassing would cost a fence for each strip.
      write_floats(run, [&](std::size_t done, const output_strip& out) {
        finish_ages(stamps + done, now, s.fraction, out);
      });
    }
  };
  mine.for_each_strip(op.cells(), [&](std::size_t first, std::size_t size) {
    for_each_in_channel(op, first, size, strip_cells, finish_strip);
  });
}

bool single_window_cells::can_make(const accumulation& job) {
  const slice& s = job.slices.front();
  return job.is_single_window && job.op.output_type != dtype::float16 &&
         std::max(s.end, s.anchor) - s.begin < INT32_MAX;
}

namespace {

/// The value of a cell that has had no event.
template <class Real>
Real empty_value(accumulator kind) {
  Real value = 0;
  const std::int32_t stamp = 0;
  if (kind == accumulator::recent) finish_ages(&stamp, INT32_MAX, 0, {&value, 1, dtype_of<Real>()});
  return value;
}

}  // namespace

void single_window_cells::open(band_state& mine, std::size_t) const {
  const accumulate_rule& op = job_.op;
  visit_float(op.output_type, [&]<class Real>(Real) {
    const Real empty = empty_value<Real>(op.accumulator);
    const auto fill = [&](std::size_t first, std::size_t size) {
      if (op.accumulator == accumulator::latest) {
        std::memset(job_.strip(0, first, size).data, 0, size * sizeof(Real));
        return;
      }
      for (std::uint32_t rank = 0; rank < op.depth; ++rank) {
        std::fill_n(static_cast<Real*>(job_.strip(0, recent_place(op, first, rank), size).data),
                    size, empty);
      }
    };
    mine.for_each_strip(op.cells(), [&](std::size_t first, std::size_t size) {
      for_each_in_channel(op, first, size, size, fill);
    });
  });
}

void single_window_cells::add(band_state&, std::size_t, const staged_events& events) const {
  const accumulate_rule op = job_.op;
  const slice& s = job_.slices.front();
  // The events are in order, so no staged time is 0, and the times can serve as stamps.
  const std::int32_t* const stamps = events.times;
  const std::int64_t now = s.anchor - events.base_us;
  visit_float(op.output_type, [&]<class Real>(Real) {
    Real values[block_events];
    const output_strip made{values, events.size, op.output_type};
    Real* const output = job_.output.as<Real>().data();
    if (op.accumulator == accumulator::latest) {
      finish_stamps(stamps, {now, s.fraction, op.tau_us}, made);
      return scatter(std::span(output, op.cells()), events,
                     [&](Real& own, std::size_t i) { own = values[i]; });
    }
    constexpr std::size_t lead = 32;
    finish_ages(stamps, static_cast<std::int32_t>(now), s.fraction, made);
    const Real empty = empty_value<Real>(op.accumulator);
    const std::size_t pixels = op.pixels();
    std::size_t places[block_events];
    for (std::size_t i = 0; i < events.size; ++i) places[i] = recent_place(op, events.cells[i], 0);
    // Each rank passes on the values that it had, and those of most events end here.
    for (std::size_t rank = 0, size = events.size; rank < op.depth && size > 0; ++rank) {
      std::size_t num_passed = 0;
      for (std::size_t i = 0; i < size; ++i) {
        __builtin_prefetch(output + places[std::min(i + lead, size - 1)], 1);
        const Real older = std::exchange(output[places[i]], values[i]);
        values[num_passed] = older;
        places[num_passed] = places[i] + pixels;
        num_passed += older != empty ? 1 : 0;
      }
      size = num_passed;
    }
  });
}

}  // namespace densefold::detail::cpu
