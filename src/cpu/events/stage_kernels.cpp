#include "cpu/events/stage_kernels.hpp"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/events/stage_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/events/vector_loop-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace densefold::detail::cpu::HWY_NAMESPACE {

time_order stage_times(const std::int64_t* t, std::size_t size, std::int64_t base_us,
                       std::int32_t* times) {
  // Unsigned, since a wrong time may be anything, and must wrap rather than overflow.
  const auto* values = reinterpret_cast<const std::uint64_t*>(t);
  const auto base = static_cast<std::uint64_t>(base_us);
  const hn::ScalableTag<std::uint64_t> d;
  const hn::Rebind<std::uint32_t, decltype(d)> narrow;
  auto offsets = hn::Zero(d);
  auto steps = hn::Zero(d);
  std::size_t i = 0;
  for (; i + hn::Lanes(d) < size; i += hn::Lanes(d)) {
    const auto time = hn::LoadU(d, values + i);
    const auto offset = hn::Sub(time, hn::Set(d, base));
    offsets = hn::Or(offsets, offset);
    steps = hn::Or(steps, hn::Sub(hn::LoadU(d, values + i + 1), time));
    hn::StoreU(hn::TruncateTo(narrow, offset), narrow, reinterpret_cast<std::uint32_t*>(times + i));
  }
  bool fits = hn::AllTrue(d, hn::Eq(hn::ShiftRight<31>(offsets), hn::Zero(d)));
  bool is_sorted = hn::AllTrue(d, hn::Eq(hn::ShiftRight<63>(steps), hn::Zero(d)));
  for (; i < size; ++i) {
    fits &= (values[i] - base) >> 31 == 0;
    is_sorted &= i + 1 == size || t[i] <= t[i + 1];
    times[i] = static_cast<std::int32_t>(values[i] - base);
  }
  if (!fits) return time_order::out_of_reach;
  return is_sorted ? time_order::sorted : time_order::unsorted;
}

/// Asks for what follows `value` by a block. It is only a hint, so that may be past the array's
/// end.
template <class T>
HWY_INLINE void fetch_next_block(const T* value) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(value) + block_events * sizeof(T);
  __builtin_prefetch(reinterpret_cast<const T*>(address));  // NOLINT(performance-no-int-to-ptr)
}

/// Events [begin, end), a whole number of vectors.
template <class D>
HWY_INLINE void stage_cell_vectors(D d, plain_columns events, std::size_t begin, std::size_t end,
                                   cell_rule rule, std::int32_t* cells, cell_tally& tally) {
  const hn::Rebind<std::uint16_t, D> coordinates;
  const hn::Rebind<std::int8_t, D> polarities;
  const auto width = hn::Set(d, rule.sensor.width);
  // A true mask is -1, so subtracting masks counts them.
  auto num_inside = hn::Zero(d);
  auto num_odd = hn::Zero(d);
  for (std::size_t i = begin; i < end; i += hn::Lanes(d)) {
    // This loop has arithmetic to do while memory answers, which `stage_times` has not.
    for (std::size_t line = 0; line < hn::Lanes(d); line += 8)
      fetch_next_block(events.t + i + line);
    if (i % 32 == 0) {
      fetch_next_block(events.x + i);
      fetch_next_block(events.y + i);
      fetch_next_block(events.p + i);
    }
    const auto x = hn::PromoteTo(d, hn::LoadU(coordinates, events.x + i));
    const auto y = hn::PromoteTo(d, hn::LoadU(coordinates, events.y + i));
    const auto p = hn::And(hn::PromoteTo(d, hn::LoadU(polarities, events.p + i)),
                           hn::Set(d, events.polarity_mask));
    const auto inside = hn::And(hn::Lt(x, width), hn::Lt(y, hn::Set(d, rule.sensor.height)));
    const auto offset = hn::IfThenElse(hn::Gt(p, hn::Zero(d)), hn::Set(d, rule.on_offset),
                                       hn::Set(d, rule.off_offset));
    const auto cell = hn::Add(hn::Add(hn::Mul(hn::IfThenElseZero(inside, y), width), x), offset);
    hn::StoreU(hn::IfThenElse(inside, cell, hn::Set(d, dropped_cell)), d, cells + i);
    num_inside = hn::Sub(num_inside, hn::VecFromMask(d, inside));
    num_odd = hn::Sub(num_odd, hn::VecFromMask(d, hn::Gt(hn::Abs(p), hn::Set(d, 1))));
  }
  tally.outside_sensor += end - begin - hn::GetLane(hn::SumOfLanes(d, num_inside));
  tally.odd_polarity += hn::GetLane(hn::SumOfLanes(d, num_odd));
}

cell_tally stage_cells(const plain_columns& events, std::size_t size, const cell_rule& rule,
                       std::int32_t* cells) {
  const hn::ScalableTag<std::int32_t> d;
  const std::size_t whole = size - size % hn::Lanes(d);
  cell_tally tally;
  stage_cell_vectors(d, events, 0, whole, rule, cells, tally);
  stage_cell_vectors(hn::CappedTag<std::int32_t, 1>(), events, whole, size, rule, cells, tally);
  return tally;
}

/// For each mask of up to 8 lanes, the lanes that it keeps.
alignas(32) constexpr auto kept_lanes = [] {
  std::array<std::array<std::int32_t, 8>, 256> table{};
  for (std::size_t mask = 0; mask < table.size(); ++mask) {
    for (std::int32_t lane = 0, count = 0; lane < 8; ++lane) {
      if ((mask >> lane & 1) != 0) table[mask][count++] = lane;
    }
  }
  return table;
}();

/// `hn::Compress`. Where that is not an instruction, Highway 1.0 under GCC copies its table to the
/// stack on every call, which is twenty times slower than this.
template <class D, class V, class M>
HWY_INLINE V compress(D d, V values, M keep) {
  if constexpr (hn::MaxLanes(D()) > 8) {
    return hn::Compress(values, keep);
  } else if constexpr (hn::MaxLanes(D()) > 1) {
    std::uint8_t bits[8];
    hn::StoreMaskBits(d, keep, bits);
    return hn::TableLookupLanes(values, hn::SetTableIndices(d, kept_lanes[bits[0]].data()));
  } else {
    return values;
  }
}

template <bool WithTimes>
std::size_t select(staged_events events, band wanted, std::int32_t* cells, std::int32_t* times) {
  // Keeping the sign makes a dropped cell negative, and so outside every band.
  const std::int32_t mask = static_cast<std::int32_t>(wanted.period - 1) | INT32_MIN;
  const std::int32_t before = static_cast<std::int32_t>(wanted.begin) - 1;
  const auto end = static_cast<std::int32_t>(wanted.end);
  std::size_t count = 0;
  for_each_vector<std::int32_t>(0, events.size, [&](auto d, std::size_t i) HWY_ATTR {
    const auto cell = hn::LoadU(d, events.cells + i);
    const auto place = hn::And(cell, hn::Set(d, mask));
    const auto keep = hn::And(hn::Gt(place, hn::Set(d, before)), hn::Lt(place, hn::Set(d, end)));
    const auto kept_cells = compress(d, cell, keep);
    if constexpr (WithTimes) {
      hn::StoreU(compress(d, hn::LoadU(d, events.times + i), keep), d, times + count);
    }
    hn::StoreU(kept_cells, d, cells + count);
    count += hn::CountTrue(d, keep);
  });
  return count;
}

std::size_t select_band(const staged_events& events, const band& wanted, block_array& cells,
                        block_array* times) {
  return times != nullptr ? select<true>(events, wanted, cells.values, times->values)
                          : select<false>(events, wanted, cells.values, nullptr);
}

}  // namespace densefold::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace densefold::detail::cpu {

HWY_EXPORT(stage_times);
HWY_EXPORT(stage_cells);
HWY_EXPORT(select_band);

time_order stage_times(const std::int64_t* t, std::size_t size, std::int64_t base_us,
                       std::int32_t* times) {
  return HWY_DYNAMIC_DISPATCH(stage_times)(t, size, base_us, times);
}

cell_tally stage_cells(const plain_columns& events, std::size_t size, const cell_rule& rule,
                       std::int32_t* cells) {
  return HWY_DYNAMIC_DISPATCH(stage_cells)(events, size, rule, cells);
}

std::size_t select_band(const staged_events& events, const band& wanted, block_array& cells,
                        block_array* times) {
  return HWY_DYNAMIC_DISPATCH(select_band)(events, wanted, cells, times);
}

}  // namespace densefold::detail::cpu
#endif
