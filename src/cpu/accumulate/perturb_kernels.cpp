// The vector form of `perturber::move_pixel` and `perturber::time_step`.

#include "cpu/accumulate/perturb_kernels.hpp"

#include "dispatch/event_columns.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/accumulate/perturb_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/accumulate/vector_loop-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace densefold::detail::cpu::HWY_NAMESPACE {

template <class D, class V>
HWY_INLINE auto are_in(D d, events::region area, V x, V y) {
  const auto is_along = [d](V at, std::int32_t first, std::int32_t size) HWY_ATTR {
    return hn::AndNot(hn::Lt(at, hn::Set(d, first)), hn::Lt(at, hn::Set(d, first + size)));
  };
  return hn::And(is_along(x, area.corner.x, area.size.width),
                 is_along(y, area.corner.y, area.size.height));
}

template <class D, class V>
HWY_INLINE V deviates(D d, const float* quantiles, V bits, float deviation) {
  const hn::Rebind<float, D> reals;
  const V places = hn::And(bits, hn::Set(d, (1 << normal_bits) - 1));
  return hn::NearestInt(
      hn::Mul(hn::GatherIndex(reals, quantiles, places), hn::Set(reals, deviation)));
}

void perturb_columns(const perturber& changes, std::size_t size, bool wants_time_steps,
                     perturbed_block& block) {
  const perturbation rule = changes.rule();
  const events::region sensor{{}, changes.sensor()};
  const float* const quantiles = changes.quantiles();
  // Highway 1.0 cannot multiply 64-bit lanes, but the compiler makes vectors of this loop.
  std::int32_t pixel_bits[perturbed_block::room];
  std::int32_t drop_bits[perturbed_block::room];
  for (std::size_t i = 0; i < size; ++i) {
    const std::uint64_t bits = random_bits(rule.key, block.index[i]);
    pixel_bits[i] = static_cast<std::int32_t>(bits);
    block.time_step[i] = static_cast<std::int32_t>(bits >> 2 * normal_bits);
    drop_bits[i] = static_cast<std::int32_t>(bits >> 3 * normal_bits);
  }
  for_each_vector<std::int32_t>(0, size, [&](auto d, std::size_t i) HWY_ATTR {
    const hn::Rebind<std::uint16_t, decltype(d)> coordinates;
    auto x = hn::PromoteTo(d, hn::LoadU(coordinates, block.x + i));
    auto y = hn::PromoteTo(d, hn::LoadU(coordinates, block.y + i));
    auto is_kept = hn::AndNot(
        hn::Lt(hn::LoadU(d, drop_bits + i), hn::Set(d, static_cast<std::int32_t>(rule.drop_below))),
        are_in(d, sensor, x, y));
    for (const events::region& area : rule.dropped_areas) {
      if (area.size.width > 0) is_kept = hn::AndNot(are_in(d, area, x, y), is_kept);
    }
    if (rule.pixel_jitter > 0) {
      const auto bits = hn::LoadU(d, pixel_bits + i);
      x = hn::Add(x, deviates(d, quantiles, bits, rule.pixel_jitter));
      y = hn::Add(y, deviates(d, quantiles, hn::ShiftRight<normal_bits>(bits), rule.pixel_jitter));
      is_kept = hn::And(is_kept, are_in(d, sensor, x, y));
    }
    x = hn::IfThenElse(is_kept, x, hn::Set(d, perturbed_block::dropped));
    hn::StoreU(hn::DemoteTo(coordinates, x), coordinates, block.x + i);
    hn::StoreU(hn::DemoteTo(coordinates, y), coordinates, block.y + i);
  });
  for_each_vector<std::int32_t>(
      0, wants_time_steps ? size : 0, [&](auto d, std::size_t i) HWY_ATTR {
        hn::StoreU(deviates(d, quantiles, hn::LoadU(d, block.time_step + i), rule.time_jitter_us),
                   d, block.time_step + i);
      });
}

}  // namespace densefold::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace densefold::detail::cpu {

HWY_EXPORT(perturb_columns);

void perturb_block(const perturber& changes, const event_reader& events, bool wants_time_steps,
                   perturbed_block& block) {
  if (!split_records(events, {block.t, block.x, block.y, block.p})) {
    read_integers(events.t, 0, events.count, block.t);
    read_coordinates(events.x, 0, events.count, block.x);
    read_coordinates(events.y, 0, events.count, block.y);
    read_integers(events.p, 0, events.count, block.p);
  }
  for (std::size_t i = 0; changes.has_mask() && i < events.count; ++i) {
    if (changes.is_masked(block.x[i], block.y[i])) block.x[i] = perturbed_block::dropped;
  }
  HWY_DYNAMIC_DISPATCH(perturb_columns)(changes, events.count, wants_time_steps, block);
}

}  // namespace densefold::detail::cpu
#endif
