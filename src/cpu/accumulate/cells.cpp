// The scatter loop, and the cell stores that use it.

#include "cpu/accumulate/cells.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

#include "base/types.hpp"
#include "cpu/accumulate/stage_kernels.hpp"
#include "dispatch/operations/event_math.hpp"

namespace densefold::detail::cpu {
namespace {

/// Calls `update(cell, i)` for each event i.
///
/// In a large plane nearly every event is on a line that has left L2, and the processor does not by
/// itself look far enough ahead to keep L3 busy.
template <class Cell, class Update>
void scatter(std::span<Cell> plane, const staged_events& events, Update update) {
  constexpr std::size_t cached_bytes = 1 << 20;
  constexpr std::size_t lead = 96;
  const std::size_t size = events.size;
  const auto cell_of = [first = plane.data(), cells = events.cells](std::size_t i) {
    return first + (cells[i] & ~negative_flag);
  };

  std::size_t i = 0;
  if (plane.size_bytes() > cached_bytes) {
    for (std::size_t ahead = 0; ahead < std::min(lead, size); ++ahead) {
      __builtin_prefetch(cell_of(ahead), 1, 2);
    }
#pragma GCC unroll 4
    for (; i + lead < size; ++i) {
      __builtin_prefetch(cell_of(i + lead), 1, 2);
      update(*cell_of(i), i);
    }
  }
#pragma GCC unroll 4
  for (; i < size; ++i) update(*cell_of(i), i);
}

}  // namespace

void cell_store::add_own(band_state& mine, std::size_t slice_index,
                         const staged_chunk& from) const {
  block_array cells;
  block_array times;
  for (std::size_t begin = 0; begin < from.size; begin += block_events) {
    staged_events block = from.subrange(begin, std::min(begin + block_events, from.size));
    if (from.has_dropped || !mine.is_everything()) {
      const std::size_t size = select_band(block, mine, cells, needs_times() ? &times : nullptr);
      block = {cells.values, times.values, size, block.base_us, block.may_be_late};
    }
    add(mine, slice_index, block);
  }
}

namespace {

/// Returns false if the count is at its greatest.
template <class Count>
bool count_up(Count& count) {
  if (count >= static_cast<Count>(max_count<Count>)) [[unlikely]]
    return false;
  ++count;
  return true;
}

/// Adds 1 to a float16's bits: the mantissa gains what 1 is worth at this exponent, and may carry.
bool count_up(float16& count) {
  constexpr std::uint16_t one = 0x3C00;
  constexpr std::uint16_t greatest = 0x6800;  // max_count
  if (count.bits == greatest) return false;
  count.bits = count.bits == 0 ? one : count.bits + (1024 >> (count.bits - one) / 1024);
  return true;
}

}  // namespace

void count_cells::open(band_state& mine, std::size_t slice_index) const {
  mine.for_each_strip(job_.op.cells(), [&](std::size_t first, std::size_t size) {
    std::memset(job_.strip(slice_index, first, size).data, 0, size * size_of(job_.op.output_type));
  });
}

void count_cells::add(band_state&, std::size_t slice_index, const staged_events& events) const {
  const output_strip frame = job_.strip(slice_index, 0, job_.op.cells());
  if (job_.op.wraps) {
    scatter(std::span(static_cast<std::uint8_t*>(frame.data), frame.size), events,
            [](std::uint8_t& count, std::size_t) { ++count; });
    return;
  }
  visit_output(frame.type, [&]<class Count>(Count) {
    const std::span counts(static_cast<Count*>(frame.data), frame.size);
    std::uint64_t left_out = 0;
    scatter(counts, events, [&](Count& count, std::size_t) {
      if (!count_up(count)) [[unlikely]]
        ++left_out;
    });
    if (left_out > 0) saturated_ += left_out;
  });
}

void count_cells::close(band_state&, std::size_t) const {}

namespace {

/// Also right for the sum of two pairs less `empty_pair`, whose halves may be out of their range.
weight_pair unpacked(packed_pair pair) {
  const auto both = static_cast<std::int64_t>(pair - empty_pair);
  const auto own = static_cast<std::int32_t>(both);
  return {own, wrapping_sum(both, -std::int64_t{own}) >> 32};
}

}  // namespace

void weighted_cells::begin(const accumulation& job, host_scratch& scratch, call_costs& costs) {
  job_ = job;
  const std::size_t lines = (job.op.pixels() + line_cells - 1) / line_cells;
  const std::size_t cells = lines * line_cells;
  packed_ = scratch.reserve<packed_pair>(3 * cells + lines / sizeof(packed_pair) + 1, costs);
  wide_ = reinterpret_cast<weight_pair*>(packed_ + cells);
  is_wide_ = reinterpret_cast<bool*>(wide_ + cells);
}

template <class Visitor>
void weighted_cells::for_each_run(std::size_t first, std::size_t size, const Visitor& visit) const {
  const std::size_t end = first + size;
  const bool* const end_line = is_wide_ + (end + line_cells - 1) / line_cells;
  while (first < end) {
    const bool* const line = is_wide_ + first / line_cells;
    const std::size_t next = (std::find(line, end_line, !*line) - is_wide_) * line_cells;
    visit(first, std::min(next, end) - first, *line);
    first = next;
  }
}

void weighted_cells::open(band_state& mine, std::size_t slice_index) const {
  if (slice_index > 0) return;
  mine.for_each_strip(job_.op.pixels(), [&](std::size_t first, std::size_t size) {
    if (packs(job_.op)) std::fill_n(packed_ + first, size, empty_pair);
    for (std::size_t line = first / line_cells; line * line_cells < first + size; ++line) {
      is_wide_[line] = false;
      if (!packs(job_.op)) widen_line(line);
    }
  });
}

void weighted_cells::add(band_state&, std::size_t slice_index, const staged_events& events) const {
  const slice& s = job_.slice_at(slice_index);
  packs(job_.op) ? add_packed(s, events) : add_wide(s, events);
}

void weighted_cells::add_packed(const slice& s, const staged_events& events) const {
  alignas(64) packed_pair weights[block_events];
  pack_weights(events, job_.op, s, weights);
  scatter(std::span(packed_, job_.op.pixels()), events, [&](packed_pair& pair, std::size_t i) {
    packed_pair sum = pair + weights[i];
    if ((sum & pair_overflow) != 0) [[unlikely]] {
      spill(&pair - packed_, unpacked(std::exchange(sum, empty_pair)));
    }
    pair = sum;
  });
}

void weighted_cells::add_wide(const slice& s, const staged_events& events) const {
  // Copies, which the stores below cannot alias.
  const accumulate_rule op = job_.op;
  const slice own = s;
  const staged_events block = events;
  scatter(std::span(wide_, op.pixels()), block, [=](weight_pair& sums, std::size_t i) {
    const bool on = (block.cells[i] & negative_flag) == 0;
    const weight_pair weights = weights_of(op, own, block.base_us + block.times[i], on);
    std::int64_t own = wrapping_sum(sums.own, weights.own);
    // Stops the compiler from putting both sums in one vector. A vector store is much slower to
    // forward to a hot pixel's next load.
    asm("" : "+r"(own));
    sums = {own, wrapping_sum(sums.next, weights.next)};
  });
}

void weighted_cells::widen_line(std::size_t line) const {
  if (std::exchange(is_wide_[line], true)) return;
  std::fill_n(wide_ + line * line_cells, line_cells, weight_pair{});
}

[[gnu::noinline]] void weighted_cells::spill(std::size_t cell, weight_pair sums) const {
  widen_line(cell / line_cells);
  wide_[cell] = {wrapping_sum(wide_[cell].own, sums.own),
                 wrapping_sum(wide_[cell].next, sums.next)};
}

void weighted_cells::merge_from(const band& mine, const weighted_cells& other) const {
  mine.for_each_strip(job_.op.pixels(), [&](std::size_t first, std::size_t size) {
    packed_pair* const own = packed_ + first;
    packed_pair* const more = other.packed_ + first;
    packed_pair all_bits = 0;
    for (std::size_t i = 0; i < size; ++i) {
      own[i] += std::exchange(more[i], empty_pair) - empty_pair;
      all_bits |= own[i];
    }
    for (std::size_t i = 0; i < size && (all_bits & pair_overflow) != 0; ++i) {
      if ((own[i] & pair_overflow) != 0)
        spill(first + i, unpacked(std::exchange(own[i], empty_pair)));
    }
    other.for_each_run(first, size, [&](std::size_t begin, std::size_t count, bool is_wide) {
      for (std::size_t cell = begin; is_wide && cell < begin + count; ++cell) {
        spill(cell, std::exchange(other.wide_[cell], {}));
      }
    });
  });
}

void weighted_cells::finish_wide(std::size_t first, const output_strip& out) const {
  visit_float(out.type, [&, span = job_.op.span, has_packed = packs(job_.op)]<class Out>(Out) {
    auto* value = static_cast<Out*>(out.data);
    for (std::size_t cell = first; cell < first + out.size; ++cell) {
      const weight_pair rest =
          has_packed ? unpacked(std::exchange(packed_[cell], empty_pair)) : weight_pair{};
      *value++ = finish_weighted<Out>(wrapping_sum(wide_[cell].own, rest.own), span);
      wide_[cell] = {wrapping_sum(wide_[cell].next, rest.next), 0};
    }
  });
}

void weighted_cells::close(band_state& mine, std::size_t slice_index) const {
  write_band(job_, mine, slice_index, [&](std::size_t first, const output_strip& out) {
    for_each_run(first, out.size, [&](std::size_t begin, std::size_t count, bool is_wide) {
      const output_strip part = out.subrange(begin - first, count);
      is_wide ? finish_wide(begin, part) : finish_pairs(packed_ + begin, job_.op.span, part);
    });
  });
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

void recent_cells::begin(const accumulation& job, host_scratch& scratch, call_costs& costs) {
  job_ = job;
  times_ = scratch.reserve<std::int64_t>(job.op.values(), costs);
}

void recent_cells::open(band_state& mine, std::size_t slice_index) const {
  if (slice_index > 0) return;
  mine.for_each_strip(job_.op.cells(), [&](std::size_t first, std::size_t size) {
    std::fill_n(times_ + first * job_.op.depth, size * job_.op.depth, INT64_MIN);
  });
}

void recent_cells::add(band_state&, std::size_t, const staged_events& events) const {
  constexpr std::size_t lead = 32;
  const std::size_t depth = job_.op.depth;
  const staged_events block = events;
  for (std::size_t i = 0; i < block.size; ++i) {
    __builtin_prefetch(times_ + block.cells[std::min(i + lead, block.size - 1)] * depth, 1);
    std::int64_t time_us = block.base_us + block.times[i];
    for (std::int64_t& held : std::span(times_ + block.cells[i] * depth, depth)) {
      if (!block.may_be_late || time_us >= held) std::swap(time_us, held);
    }
  }
}

void recent_cells::close(band_state& mine, std::size_t slice_index) const {
  constexpr std::size_t strip_cells = 256;
  const accumulate_rule& op = job_.op;
  const slice s = job_.slice_at(slice_index);
  const auto finish_strip = [&, depth = op.depth](std::size_t first, std::size_t size) {
    for (std::uint32_t rank = 0; rank < depth; ++rank) {
      double values[strip_cells];
      const std::int64_t* times = times_ + first * depth + rank;
      for (std::size_t i = 0; i < size; ++i) values[i] = recency(times[i * depth], s);
      output_strip run = job_.strip(slice_index, recent_place(op, first, rank), size);
      run.bypass_cache = false;  // Bypassing would cost a fence for each strip.
      write_floats(run, [&](std::size_t done, const output_strip& out) {
        finish_logarithms(values + done, out);
      });
    }
  };
  mine.for_each_strip(op.cells(), [&](std::size_t first, std::size_t size) {
    // The two channels are not adjacent in the output.
    for (const std::size_t end = first + size; first < end; first += size) {
      size = std::min({strip_cells, end - first, op.pixels() - first % op.pixels()});
      finish_strip(first, size);
    }
  });
}

void net_cells::begin(const accumulation& job, host_scratch& scratch, call_costs& costs) {
  job_ = job;
  sums_ = scratch.reserve<std::int32_t>(job.op.cells(), costs);
}

void net_cells::open(band_state& mine, std::size_t slice_index) const {
  if (slice_index > 0) return;
  mine.for_each_strip(job_.op.cells(), [&](std::size_t first, std::size_t size) {
    std::fill_n(sums_ + first, size, 0);
  });
}

void net_cells::add(band_state&, std::size_t, const staged_events& events) const {
  scatter(std::span(sums_, job_.op.cells()), events,
          [cells = events.cells](std::int32_t& sum, std::size_t i) {
            sum += 1 - (cells[i] & negative_flag) / (negative_flag / 2);
          });
}

void net_cells::merge_from(const band& mine, const net_cells& other) const {
  mine.for_each_strip(job_.op.cells(), [&](std::size_t first, std::size_t size) {
    std::int32_t* const own = sums_ + first;
    std::int32_t* const more = other.sums_ + first;
    for (std::size_t i = 0; i < size; ++i) own[i] += std::exchange(more[i], 0);
  });
}

void net_cells::close(band_state& mine, std::size_t slice_index) const {
  mine.for_each_strip(job_.op.cells(), [&](std::size_t first, std::size_t size) {
    finish_nets(sums_ + first, job_.op, job_.strip(slice_index, first, size));
  });
}

}  // namespace densefold::detail::cpu
