#include "cpu/events/net_cells.hpp"

#include <algorithm>
#include <utility>

#include "cpu/events/scatter.hpp"

namespace densefold::detail::cpu {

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

void net_cells::absorb(const band& mine, const net_cells& other) const {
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
