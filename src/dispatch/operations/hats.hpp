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

/// What the pairs of one place add up to. These are integers, so the order of the additions does
/// not matter. `low` and `high` are one sum of 128 bits, since a hot pixel has very many pairs.
struct patch_sum {
  /// An exponential weight is summed in fixed point, where this stands for 1.
  static constexpr double unit = 0x1p56;

  std::uint64_t low;
  std::uint64_t high;
  std::uint64_t pairs;  ///< Only for a linear decay, whose terms are the pairs' ages.

  void add(std::uint64_t term) {
    low += term;
    high += low < term ? 1 : 0;
    ++pairs;
  }

  DENSEFOLD_HOST_DEVICE constexpr double value() const {
    return static_cast<double>(high) * 0x1p64 + static_cast<double>(low);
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

  /// The greatest age that has a weight. An exponential is below the `unit`'s reach by 40 tau.
  DENSEFOLD_HOST_DEVICE constexpr std::int64_t oldest_us() const {
    const std::int64_t most = portable::min(max_age_us, 2 * max_time_us);
    if (is_linear && may_be_negative) return most;
    const double fades_by_us = tau_us * (is_linear ? 3 : 40);
    return fades_by_us < static_cast<double>(most) ? static_cast<std::int64_t>(fades_by_us) : most;
  }
};

/// For fewer than 2^31 events. Each is paired with itself, and with each one of its group that has
/// a lower rank and is at most `oldest_us` older. Events outside the sensor are skipped. The
/// result is (groups, patch_size, patch_size): the pairs' weights over the group's size.
struct hats_rule : hats_shape {
  events::sensor_size sensor{};
  detail::remap remap{};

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

  /// The first row and column of a patch that have pairs.
  DENSEFOLD_HOST_DEVICE constexpr std::int32_t first_paired() const {
    return only_last_quadrant ? patch_size / 2 : 0;
  }

  static constexpr std::uint64_t no_place = UINT64_MAX;

  /// Where the output has an event's pairs with the earlier ones at a pixel of its cell, or else
  /// `no_place`.
  DENSEFOLD_HOST_DEVICE constexpr std::uint64_t place_of(const grouped_event& own, std::int32_t x,
                                                         std::int32_t y) const {
    const std::int32_t least = first_paired();
    const std::int32_t column = x - own.x + patch_size / 2;
    const std::int32_t row = y - own.y + patch_size / 2;
    const std::int32_t side = patch_size - least;
    if (!is_inside({side, side}, column - least, row - least)) return no_place;
    return (std::uint64_t{own.group} * patch_size + row) * patch_size + column;
  }

  /// For two events of one group that are near enough in time: calls `add(place in the output,
  /// term)`, if they are a pair.
  template <class Add>
  DENSEFOLD_HOST_DEVICE void pair(const grouped_event& own, const grouped_event& earlier,
                                  const Add& add) const {
    const std::uint64_t place = place_of(own, earlier.x, earlier.y);
    const std::int64_t age_us = own.time_us - earlier.time_us;
    // A server cannot check that a client's times stay in order.
    if (place == no_place || age_us < 0) return;
    add(place, is_linear ? static_cast<std::uint64_t>(age_us)
                         : static_cast<std::uint64_t>(weight_at(age_us) * patch_sum::unit));
  }

  /// Of the exponential decay.
  DENSEFOLD_HOST_DEVICE double weight_at(std::int64_t age_us) const {
    return exp(-static_cast<double>(age_us) / tau_us);
  }

  DENSEFOLD_HOST_DEVICE double finish(const patch_sum& sum, std::uint32_t group_size) const {
    if (group_size == 0) return 0;
    if (!is_linear) return sum.value() / patch_sum::unit / group_size;
    const double total = static_cast<double>(sum.pairs) - sum.value() / tau_us / 3;
    return may_be_negative || total > 0 ? total / group_size : 0;
  }
};

}  // namespace densefold::detail
