#include "cpu/events/recent_cells.hpp"

#include <algorithm>
#include <utility>

#include "dispatch/operations/event_math.hpp"

namespace densefold::detail::cpu {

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
      std::swap(time_us, held);
    }
  }
}

void recent_cells::close(band_state& mine, std::size_t slice_index) const {
  constexpr std::size_t run_cells = 256;
  const accumulate_operation& op = job_.op;
  const slice s = job_.slice_at(slice_index);
  const auto finish_run = [&, depth = op.depth](std::size_t first, std::size_t size) {
    for (std::uint32_t rank = 0; rank < depth; ++rank) {
      double values[run_cells];
      const std::int64_t* times = times_ + first * depth + rank;
      for (std::size_t i = 0; i < size; ++i) values[i] = recency(times[i * depth], s);
      output_strip run = job_.strip(slice_index, recent_place(op, first, rank), size);
      run.bypass_cache = false;  // which takes a fence for each run
      write_floats(run, [&](std::size_t done, const output_strip& out) {
        finish_logarithms(values + done, out);
      });
    }
  };
  mine.for_each_strip(op.cells(), [&](std::size_t first, std::size_t size) {
    // The two channels are not adjacent in the output.
    for (const std::size_t end = first + size; first < end; first += size) {
      size = std::min({run_cells, end - first, op.pixels() - first % op.pixels()});
      finish_run(first, size);
    }
  });
}

}  // namespace densefold::detail::cpu
