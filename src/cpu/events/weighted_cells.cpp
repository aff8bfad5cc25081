#include "cpu/events/weighted_cells.hpp"

#include <algorithm>
#include <utility>

#include "base/types.hpp"
#include "cpu/events/scatter.hpp"

namespace densefold::detail::cpu {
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
  const accumulate_operation op = job_.op;
  const slice own = s;
  const staged_events block = events;
  scatter(std::span(wide_, op.pixels()), block, [=](weight_pair& sums, std::size_t i) {
    const bool on = (block.cells[i] & negative_flag) == 0;
    const weight_pair weights = weights_of(op, own, block.base_us + block.times[i], on);
    std::int64_t own = wrapping_sum(sums.own, weights.own);
    // Keeps the two out of one vector, whose store takes far longer to reach a hot pixel's next
    // load.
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

void weighted_cells::absorb(const band& mine, const weighted_cells& other) const {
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

}  // namespace densefold::detail::cpu
