#pragma once

#include <cstdint>
#include <string_view>

#include "base/errors.hpp"
#include "densefold/events/augment.hpp"
#include "dispatch/operations/augment.hpp"

namespace densefold::detail {

/// What a setting of an `augment` or a `draw` may be.
namespace allowed {
inline constexpr events::bounds share{0, 1};
inline constexpr events::bounds time_scale{0.01, 100};
inline constexpr events::bounds time_jitter_us{0, 1e8};
inline constexpr events::bounds pixels{0, max_sensor_side};
inline constexpr events::bounds noise_events{0, 1 << 24};
inline constexpr events::bounds shift{-max_sensor_side, max_sensor_side};
inline constexpr events::bounds degrees{-180, 180};
inline constexpr events::bounds zoom{1, 16};
}  // namespace allowed

inline void require_within(std::string_view call, std::string_view name, double value,
                           events::bounds limits) {
  if (value >= limits.least && value <= limits.most) return;
  fail<argument_error>(during(call), setting(name, value), "; expected from ", limits.least, " to ",
                       limits.most);
}

/// The size of the region that a zoom by `factor` reads or fills.
events::sensor_size zoomed_size(events::sensor_size size, double factor);

/// Checks the draw, and gives its steps on events and on the tensor.
augmentation lowered(const events::draw& chosen);
/// `steps`, which is not the default transform, and then the draw's flips, shift and crop.
events::transform with_moves_of(const events::draw& chosen, events::transform steps);

}  // namespace densefold::detail
