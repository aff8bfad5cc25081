// What all cell stores share, and those that count.

#include "cpu/accumulate/cells.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

#include "base/types.hpp"
#include "cpu/accumulate/scatter.hpp"
#include "cpu/accumulate/stage_kernels.hpp"
#include "dispatch/operations/event_math.hpp"

namespace densefold::detail::cpu {

void cell_store::add_own(band_state& mine, std::size_t slice_index,
                         const staged_chunk& from) const {
  block_array cells;
  block_array times;
  mine.num_added += from.size;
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
  if (count >= static_cast<Count>(max_count<Count>)) [[unlikely]] {
    return false;
  }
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
    if (job_.op.is_binary) {
      return scatter(
          counts, events,
          [one = finish_count<Count>(1, job_.op)](Count& count, std::size_t) { count = one; });
    }
    std::uint64_t left_out = 0;
    scatter(counts, events, [&](Count& count, std::size_t) {
      if (!count_up(count)) [[unlikely]] {
        ++left_out;
      }
    });
    if (left_out > 0) saturated_ += left_out;
  });
}

void count_cells::close(band_state&, std::size_t) const {}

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
