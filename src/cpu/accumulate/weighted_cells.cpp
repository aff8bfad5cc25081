// The cells of a voxel grid.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "base/types.hpp"
#include "cpu/accumulate/cells.hpp"
#include "cpu/accumulate/scatter.hpp"
#include "dispatch/operations/event_math.hpp"

namespace densefold::detail::cpu {
namespace {

/// An event adds to its own slice and the next. Closing a slice counts the mark down.
constexpr std::uint8_t fresh_mark = 2;

constexpr std::size_t runs_in(std::size_t cells) { return (cells + run_cells - 1) / run_cells; }

/// The first cells of those runs that are marked, among at most `block_cells` cells.
class marked_runs {
 public:
  static constexpr std::size_t block_cells = 16384;

  marked_runs(const std::uint8_t* marks, std::size_t first, std::size_t size)
      : size_(list_marked_runs(marks, first / run_cells, runs_in(first + size), firsts_)) {}

  std::span<const std::int32_t> list() const { return {firsts_, size_}; }

 private:
  std::int32_t firsts_[block_cells / run_cells + list_slack];
  std::size_t size_;
};

/// Calls `visit(first_cell, num_cells)` for a band's cells, in blocks that `marked_runs` can take.
template <class Visitor>
void for_each_block(const band& mine, std::size_t num_cells, const Visitor& visit) {
  mine.for_each_strip(num_cells, [&](std::size_t first, std::size_t size) {
    for (std::size_t done = 0; done < size; done += marked_runs::block_cells) {
      visit(first + done, std::min(marked_runs::block_cells, size - done));
    }
  });
}

/// Also right for the sum of two pairs less `empty_pair`, whose halves may be out of their range.
weight_pair unpacked(packed_pair pair) {
  const auto both = static_cast<std::int64_t>(pair - empty_pair);
  const auto own = static_cast<std::int32_t>(both);
  return {own, wrapping_sum(both, -std::int64_t{own}) >> 32};
}

}  // namespace

void weighted_cells::begin(const accumulation& job, host_scratch& scratch, call_costs& costs) {
  const std::size_t lines = (job.op.cells() + line_cells - 1) / line_cells;
  const std::size_t cells = lines * line_cells;
  const std::size_t flag_bytes = lines + cells / run_cells;
  const auto [room, is_new] =
      scratch.reuse<packed_pair>(3 * cells + flag_bytes / sizeof(packed_pair) + 1, costs);
  const bool is_as_left = !is_new && job.op.cells() == job_.op.cells();
  job_ = job;
  packed_ = room.data();
  wide_ = reinterpret_cast<weight_pair*>(packed_ + cells);
  is_wide_ = reinterpret_cast<bool*>(wide_ + cells);
  marks_ = reinterpret_cast<std::uint8_t*>(is_wide_ + lines);
  if (!is_as_left) std::fill_n(marks_, cells / run_cells, fresh_mark);
}

void weighted_cells::mark(band_state& mine, const staged_events& events) const {
  // After so many events, it costs less to finish every run than to go on marking.
  const std::size_t enough = job_.op.cells() / 4;
  if (mine.is_all_marked) return;
  if (mine.num_added > enough) {
    mine.is_all_marked = true;
    return mine.for_each_strip(job_.op.cells(), [&](std::size_t first, std::size_t size) {
      std::fill_n(marks_ + first / run_cells, runs_in(size), fresh_mark);
    });
  }
  std::uint8_t* const marks = marks_;
  const std::span<const std::int32_t> cells(events.cells, events.size);
#pragma GCC unroll 4
  for (const std::uint32_t cell : cells) marks[(cell & ~negative_flag) / run_cells] = fresh_mark;
}

template <class Visitor>
void weighted_cells::for_each_stretch(std::size_t first, std::size_t size,
                                      const Visitor& visit) const {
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
  for_each_block(mine, job_.op.cells(), [&](std::size_t first, std::size_t size) {
    const marked_runs runs(marks_, first, size);
    for (const std::int32_t run : runs.list()) {
      std::fill_n(packed_ + run, run_cells, empty_pair);
    }
    std::fill_n(marks_ + first / run_cells, runs_in(size), 0);
    for (std::size_t line = first / line_cells; line * line_cells < first + size; ++line) {
      is_wide_[line] = false;
      if (!packs(job_.op)) widen_line(line);
    }
  });
}

void weighted_cells::add(band_state& mine, std::size_t slice_index,
                         const staged_events& events) const {
  const slice& s = job_.slice_at(slice_index);
  mark(mine, events);
  packs(job_.op) ? add_packed(s, events) : add_wide(s, events);
}

void weighted_cells::add_packed(const slice& s, const staged_events& events) const {
  alignas(64) packed_pair weights[block_events];
  pack_weights(events, job_.op, s, weights);
  scatter(std::span(packed_, job_.op.cells()), events, [&](packed_pair& pair, std::size_t i) {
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
  scatter(std::span(wide_, op.cells()), block, [=](weight_pair& sums, std::size_t i) {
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
  mine.for_each_strip(job_.op.cells(), [&](std::size_t first, std::size_t size) {
    packed_pair* const own = packed_ + first;
    packed_pair* const more = other.packed_ + first;
    for (std::size_t run = first / run_cells; run * run_cells < first + size; ++run) {
      marks_[run] = std::max(marks_[run], other.marks_[run]);
    }
    packed_pair all_bits = 0;
    for (std::size_t i = 0; i < size; ++i) {
      own[i] += std::exchange(more[i], empty_pair) - empty_pair;
      all_bits |= own[i];
    }
    for (std::size_t i = 0; i < size && (all_bits & pair_overflow) != 0; ++i) {
      if ((own[i] & pair_overflow) != 0) {
        spill(first + i, unpacked(std::exchange(own[i], empty_pair)));
      }
    }
    other.for_each_stretch(first, size, [&](std::size_t begin, std::size_t count, bool is_wide) {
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

void weighted_cells::finish_cells(std::size_t first, const output_strip& values) const {
  write_floats(values, [&](std::size_t done, const output_strip& out) {
    for_each_stretch(
        first + done, out.size, [&](std::size_t begin, std::size_t count, bool is_wide) {
          const output_strip part = out.subrange(begin - first - done, count);
          is_wide ? finish_wide(begin, part) : finish_pairs(packed_ + begin, job_.op.span, part);
        });
  });
}

void weighted_cells::close(band_state& mine, std::size_t slice_index) const {
  mine.num_added = 0;
  mine.is_all_marked = false;
  for_each_block(mine, job_.op.cells(), [&](std::size_t first, std::size_t size) {
    const output_strip out = job_.strip(slice_index, first, size);
    const marked_runs runs(marks_, first, size);
    const std::span lines(is_wide_ + first / line_cells, (size - 1) / line_cells + 1);
    // Going through the cells in order is quicker than by a list, once most are marked.
    if (runs.list().size() > runs_in(size) / 2 || size % run_cells != 0 ||
        out.type == dtype::float16 || std::ranges::count(lines, true) > 0) {
      finish_cells(first, out);
    } else {
      finish_pair_runs(packed_, runs.list(), first, job_.op.span, out);
    }
    for (std::uint8_t& mark : std::span(marks_ + first / run_cells, runs_in(size))) mark /= 2;
  });
}

}  // namespace densefold::detail::cpu
