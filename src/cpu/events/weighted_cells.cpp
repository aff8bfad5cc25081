#include "cpu/events/weighted_cells.hpp"

#include <algorithm>
#include <utility>

#include "core/visit_dtype.hpp"
#include "cpu/events/scatter.hpp"

namespace densefold::detail::cpu {

void weighted_cells::begin(const accumulation& job, host_scratch& scratch, call_costs& costs) {
  job_ = job;
  const std::size_t pixels = (job.op.pixels() + 7) / 8 * 8;
  packed_ = scratch.reserve<packed_pair>(pixels * 3, costs);
  wide_ = reinterpret_cast<weight_pair*>(packed_ + pixels);
}

void weighted_cells::open(band_state& mine, std::size_t slice_index) const {
  if (slice_index > 0) return;
  mine.for_each_strip(job_.op.pixels(), [&](std::size_t first, std::size_t size) {
    std::fill_n(packed_ + first, size, empty_pair);
  });
  if (job_.op.span >= pair_bias) widen(mine);
}

void weighted_cells::add(band_state& mine, std::size_t slice_index,
                         const staged_events& events) const {
  const slice& s = job_.slice_at(slice_index);
  const std::size_t done = mine.is_wide ? 0 : add_packed(s, events);
  if (done == events.size) return;
  if (!mine.is_wide) widen(mine);
  add_wide(s, events.subrange(done, events.size));
}

/// Returns how many events were added before one would have overflowed.
std::size_t weighted_cells::add_packed(const slice& s, const staged_events& events) const {
  alignas(64) packed_pair weights[block_events];
  pack_weights(events, job_.op, s, weights);
  return scatter(std::span(packed_, job_.op.pixels()), events,
                 [&](packed_pair& pair, std::size_t i) {
                   const packed_pair sum = pair + weights[i];
                   if ((sum & pair_overflow) != 0) [[unlikely]] {
                     return false;
                   }
                   pair = sum;
                   return true;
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
    std::int64_t own = sums.own + weights.own;
    // Keeps the two out of one vector, whose store takes far longer to reach a hot pixel's next
    // load.
    asm("" : "+r"(own));
    sums = {own, sums.next + weights.next};
    return true;
  });
}

void weighted_cells::widen(band_state& mine) const {
  mine.for_each_strip(job_.op.pixels(), [&](std::size_t first, std::size_t size) {
    std::transform(packed_ + first, packed_ + first + size, wide_ + first, [](packed_pair pair) {
      return weight_pair{static_cast<std::int32_t>(pair) - pair_bias,
                         static_cast<std::int32_t>(pair >> 32) - pair_bias};
    });
  });
  mine.is_wide = true;
}

bool weighted_cells::absorb(const band& mine, const weighted_cells& other) const {
  packed_pair all_bits = 0;
  mine.for_each_strip(job_.op.pixels(), [&](std::size_t first, std::size_t size) {
    packed_pair* const own = packed_ + first;
    packed_pair* const more = other.packed_ + first;
    packed_pair bits = 0;
    for (std::size_t i = 0; i < size; ++i) {
      own[i] += std::exchange(more[i], empty_pair) - empty_pair;
      bits |= own[i];
    }
    all_bits |= bits;
  });
  return (all_bits & pair_overflow) == 0;
}

void weighted_cells::close(band_state& mine, std::size_t slice_index) const {
  write_band(job_, mine, slice_index, [&](std::size_t first, const output_strip& out) {
    if (!mine.is_wide) return finish_pairs(packed_ + first, job_.op.span, out);
    visit_float(out.type, [&, span = job_.op.span]<class Out>(Out) {
      auto* value = static_cast<Out*>(out.data);
      for (weight_pair& sums : std::span(wide_ + first, out.size)) {
        *value++ = finish_weighted<Out>(sums.own, span);
        sums = {sums.next, 0};
      }
    });
  });
}

}  // namespace densefold::detail::cpu
