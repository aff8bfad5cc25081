#pragma once

// HATS, which sums over pairs of events, and its arithmetic.

#include <cmath>
#include <cstdint>

#include "base/host_device.hpp"
#include "dispatch/operations/event_math.hpp"

namespace densefold::detail {

/// An event in its *group*: those of one square cell and one polarity.
struct grouped_event {
  std::int64_t time_us = 0;
  std::uint32_t group = no_cell;
  std::uint16_t x = 0;
  std::uint16_t y = 0;
};

/// A sum of weights in fixed point. It has 128 bits, since a hot pixel has very many pairs. With
/// integers, the order of the additions does not matter.
struct patch_sum {
  std::uint64_t low;
  std::uint64_t high;

  /// What `high` gains, modulo 2^64, when `weight` is added to a `low` that was `before`.
  DENSEFOLD_HOST_DEVICE static constexpr std::uint64_t carry(std::uint64_t before,
                                                             std::int64_t weight) {
    const bool wraps = before + static_cast<std::uint64_t>(weight) < before;
    return static_cast<std::uint64_t>(int{wraps} - int{weight < 0});
  }

  void add(std::int64_t weight) {
    high += carry(low, weight);
    low += static_cast<std::uint64_t>(weight);
  }

  /// With `low` read as signed, so that the two parts of a small negative sum do not cancel.
  DENSEFOLD_HOST_DEVICE constexpr double value() const {
    return static_cast<double>(static_cast<std::int64_t>(high + (low >> 63))) * 0x1p64 +
           static_cast<double>(static_cast<std::int64_t>(low));
  }
};

struct hats_shape {
  std::int32_t cell_size = 0;
  std::int32_t patch_size = 1;
  std::int64_t max_age_us = 0;
  double tau_us = 1;
  bool is_linear = false;
  bool may_be_negative = false;     ///< A linear weight.
  bool only_last_quadrant = false;  ///< No pair whose earlier event is above or to the left.
};

/// For fewer than 2^31 events. Each is paired with itself, and with each one of its group that has
/// a lower rank and is at most `max_age_us` older. Events outside the sensor are skipped. The
/// result is (groups, patch_size, patch_size): the pairs' weights over the group's size.
struct hats_rule : hats_shape {
  events::sensor_size sensor{};
  detail::remap remap{};

  /// No pair is older than its slice is long, and the greatest age sets the precision of the sums.
  DENSEFOLD_HOST_DEVICE constexpr hats_rule within(const slice& own) const {
    hats_rule rule = *this;
    rule.max_age_us = portable::min(max_age_us, own.end - own.begin);
    return rule;
  }

  DENSEFOLD_HOST_DEVICE constexpr std::uint32_t cells_along(std::int32_t side) const {
    return (side - 1) / cell_size + 1;
  }
  DENSEFOLD_HOST_DEVICE constexpr std::uint32_t groups() const {
    const events::sensor_size size = remap.size_from(sensor);
    return 2 * cells_along(size.width) * cells_along(size.height);
  }
  DENSEFOLD_HOST_DEVICE constexpr std::uint64_t patch_values() const {
    return static_cast<std::uint64_t>(patch_size) * patch_size;
  }

  DENSEFOLD_HOST_DEVICE constexpr std::uint64_t values() const { return groups() * patch_values(); }

  DENSEFOLD_HOST_DEVICE grouped_event event_at(const pixel_mover& mover, const event_reader& events,
                                               std::uint64_t i) const {
    const events::pixel at = mover(events.x[i], events.y[i]);
    if (!pixel_mover::is_kept(at)) return {events.t[i]};
    const std::uint32_t cell =
        at.y / cell_size * cells_along(mover.size().width) + at.x / cell_size;
    return {events.t[i], 2 * cell + (mover.is_on(events.p[i]) ? 1 : 0),
            static_cast<std::uint16_t>(at.x), static_cast<std::uint16_t>(at.y)};
  }

  /// What a weight of 1 is in fixed point: the power of two that keeps every weight below 2^57.
  DENSEFOLD_HOST_DEVICE double unit() const {
    const double largest =
        is_linear && may_be_negative ? static_cast<double>(max_age_us) / tau_us / 3 : 1;
    return ldexp(1.0, 56 - ilogb(fmax(largest, 1.0)));
  }

  /// For two events of one group: calls `add(place in the output, weight)`, if they are a pair.
  template <class Add>
  DENSEFOLD_HOST_DEVICE void pair(const grouped_event& own, const grouped_event& earlier,
                                  double unit, const Add& add) const {
    const std::int32_t radius = patch_size / 2;
    const std::int32_t least = only_last_quadrant ? radius : 0;
    const std::int32_t column = earlier.x - own.x + radius;
    const std::int32_t row = earlier.y - own.y + radius;
    const std::int64_t age_us = own.time_us - earlier.time_us;
    const std::int32_t side = patch_size - least;
    if (!is_inside({side, side}, column - least, row - least)) return;
    // A server cannot check that a client's times stay in order.
    if (age_us < 0 || age_us > max_age_us) return;
    const double taus = static_cast<double>(age_us) / tau_us;
    const double weight = is_linear ? 1 - taus / 3 : exp(-taus);
    add((std::uint64_t{own.group} * patch_size + row) * patch_size + column,
        static_cast<std::int64_t>(may_be_negative || weight > 0 ? weight * unit : 0));
  }
};

template <class Out>
DENSEFOLD_HOST_DEVICE inline Out finish_patch(const patch_sum& sum, double unit,
                                              std::uint32_t group_size) {
  return to_output<Out>(group_size == 0 ? 0 : sum.value() / unit / group_size);
}

}  // namespace densefold::detail
