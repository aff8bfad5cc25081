// The vector form of `perturber::move_pixel` and `perturber::time_step`.

#include "cpu/accumulate/perturb_kernels.hpp"

#include <array>
#include <cmath>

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

/// Rounded normal deviates, from the lowest of some random bits.
class rounded_deviates {
 public:
  rounded_deviates(const float* table, float deviation) : table_(table), deviation_(deviation) {
    const auto value_at = [&](std::int32_t place) { return std::lrint(table[place] * deviation); };
    lowest_ = static_cast<std::int32_t>(value_at(0));
    last_places_.fill(INT32_MAX);
    if (-2 * lowest_ > std::ssize(last_places_)) return;
    for (std::int32_t value = lowest_; value < -lowest_; ++value) {
      const auto is_within = [&](std::int32_t place) { return value_at(place) <= value; };
      last_places_.at(num_rises_++) = first_not(0, 1 << normal_bits, is_within) - 1;
    }
  }

  template <class D, class V>
  HWY_INLINE V operator()(D d, V bits) const {
    const V places = hn::And(bits, hn::Set(d, (1 << normal_bits) - 1));
    if (num_rises_ == 0) {
      const hn::Rebind<float, D> reals;
      return hn::NearestInt(
          hn::Mul(hn::GatherIndex(reals, table_, places), hn::Set(reals, deviation_)));
    }
    // A small deviation gives few values. Counting the rises before a place beats a gather.
    V values = hn::Set(d, lowest_);
    for (const std::int32_t last : last_places_) {
      values = hn::Sub(values, hn::VecFromMask(d, hn::Gt(places, hn::Set(d, last))));
    }
    return values;
  }

 private:
  const float* table_;
  float deviation_;
  std::int32_t lowest_ = 0;
  std::size_t num_rises_ = 0;
  /// The last place of each value but the highest. Those that are not needed are never passed.
  std::array<std::int32_t, 8> last_places_{};
};

void perturb_columns(const perturber& changes, std::size_t size, bool wants_time_steps,
                     perturbed_block& block) {
  const perturbation rule = changes.rule();
  const events::region sensor{{}, changes.sensor()};
  const rounded_deviates pixel_steps(changes.deviates(), rule.pixel_jitter);
  // Highway 1.0 cannot multiply 64-bit lanes, but the compiler makes vectors of these loops.
  std::int32_t pixel_bits[perturbed_block::room];
  std::int32_t drop_bits[perturbed_block::room];
  const auto draw = [&](std::size_t i, std::uint64_t index) HWY_ATTR {
    const std::uint64_t bits = random_bits(rule.key, index);
    pixel_bits[i] = static_cast<std::int32_t>(bits);
    block.time_step[i] = static_cast<std::int32_t>(bits >> 2 * normal_bits);
    drop_bits[i] = static_cast<std::int32_t>(bits >> 3 * normal_bits);
  };
  if (const std::uint64_t* const indices = block.indices) {
    for (std::size_t i = 0; i < size; ++i) draw(i, indices[i]);
  } else {
    for (std::size_t i = 0, first = block.first_index; i < size; ++i) draw(i, first + i);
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
      x = hn::Add(x, pixel_steps(d, bits));
      y = hn::Add(y, pixel_steps(d, hn::ShiftRight<normal_bits>(bits)));
      is_kept = hn::And(is_kept, are_in(d, sensor, x, y));
    }
    x = hn::IfThenElse(is_kept, x, hn::Set(d, perturbed_block::dropped));
    hn::StoreU(hn::DemoteTo(coordinates, x), coordinates, block.x + i);
    hn::StoreU(hn::DemoteTo(coordinates, y), coordinates, block.y + i);
  });
  if (!wants_time_steps) return;
  const rounded_deviates time_steps(changes.deviates(), rule.time_jitter_us);
  for_each_vector<std::int32_t>(0, size, [&](auto d, std::size_t i) HWY_ATTR {
    hn::StoreU(time_steps(d, hn::LoadU(d, block.time_step + i)), d, block.time_step + i);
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
