#pragma once

// The filter operation, which drops and changes events, and its arithmetic for one event.

#include <cstddef>
#include <cstdint>

#include "base/host_device.hpp"
#include "dispatch/operations/event_math.hpp"

namespace densefold::detail {

/// A pixel is *active* for an event if it had an earlier one, less than `reach_us` before it.
enum class noise_filter : std::uint8_t {
  none,
  denoise,     ///< Keeps an event if one of the four pixels beside it is active.
  refractory,  ///< Drops an event if its own pixel is active.
};

struct plain_event {
  std::int64_t t, x, y, p;
};

/// Writes the events that it keeps, and sets the outcome's `num_kept` and `outside_sensor`. With a
/// history there is at least one event. With a noise filter there are fewer than 2^31, and their
/// times never fall, unless it `checks_events`.
struct filter_operation {
  enum argument : std::size_t {
    table,   ///< The remap's table.
    report,  ///< Written, on the host: a `sample_report`, if it `checks_events`.
    /// Written, if not empty: what a noise filter needs of these events to go on with later ones.
    /// It has the `latest_cell` of each pixel, at its `history_place`, unless it is private.
    history,
    first_part,  ///< The buffers that `output` refers to. Only the kept events need be written.
  };

  events::sensor_size sensor{};
  detail::remap remap{};
  event_format output{};  ///< Values saturate to their field's type, and p also to int16.
  /// Whether the history is that of earlier events. If not, it is cleared first.
  bool continues = false;
  /// Whether only this backend uses the history, which may then have a layout of the backend's own.
  bool is_history_private = false;
  /// Whether the events are checked by `rules`, as in a job, and for a noise filter also repaired
  /// and sorted. There is then no history. The report has the fault and the tally. After a fault,
  /// the output is unspecified.
  bool checks_events = false;
  event_rules rules{};

  detail::noise_filter noise_filter = noise_filter::none;
  std::int64_t reach_us = 0;
  std::int64_t all_active_until_us = INT64_MIN;  ///< Before this time, every pixel is active.

  std::int64_t start_us = INT64_MIN;  ///< Both ends are kept.
  std::int64_t end_us = INT64_MAX;
  std::int16_t flipped_on = 0;  ///< The polarity of an ON event that the remap flips.
  bool reverses = false;        ///< The order, and the times about `mirror_us`.
  std::int64_t mirror_us = 0;
  double time_factor = 1;

  /// A history has a border of pixels that are never active, so that every pixel has neighbours.
  DENSEFOLD_HOST_DEVICE constexpr std::int64_t history_place(std::int64_t x, std::int64_t y) const {
    return (y + 1) * (sensor.width + 1) + x;
  }
  DENSEFOLD_HOST_DEVICE constexpr std::uint64_t history_size() const {
    return history_place(1, sensor.height + 1);
  }
  /// A pixel is active at time `t` if its cell is above this.
  DENSEFOLD_HOST_DEVICE constexpr std::uint64_t stale_cell(std::int64_t t) const {
    return latest_cell(t) - portable::min<std::uint64_t>(latest_cell(t), reach_us);
  }

  /// For an event inside the sensor. `had_event(x, y)` says whether that pixel is active.
  template <class HadEvent>
  DENSEFOLD_HOST_DEVICE bool passes_noise_filter(std::int64_t t, std::int64_t x, std::int64_t y,
                                                 const HadEvent& had_event) const {
    if (noise_filter == noise_filter::refractory)
      return t >= all_active_until_us && !had_event(x, y);
    const auto beside = [&](std::int64_t column, std::int64_t row) -> unsigned {
      return is_inside(sensor, column, row) && had_event(column, row);
    };
    // Test all four without branching, since which of them is active is unpredictable.
    return t < all_active_until_us ||
           (beside(x - 1, y) | beside(x + 1, y) | beside(x, y - 1) | beside(x, y + 1)) != 0;
  }

  DENSEFOLD_HOST_DEVICE constexpr bool keeps_time(std::int64_t t) const {
    return t >= start_us && t <= end_us;
  }

  DENSEFOLD_HOST_DEVICE constexpr std::int64_t new_time(std::int64_t t) const {
    // Unsigned, since these times were not checked, and may have to wrap.
    if (reverses) t = static_cast<std::int64_t>(static_cast<std::uint64_t>(mirror_us) - t);
    return time_factor == 1 ? t : static_cast<std::int64_t>(static_cast<double>(t) * time_factor);
  }

  DENSEFOLD_HOST_DEVICE constexpr std::int16_t new_polarity(std::int16_t p) const {
    if (!remap.flips_polarity) return p;
    return is_on(p) ? flipped_on : std::int16_t{1};
  }

  /// Every step but the noise filter. Returns whether the event is kept.
  DENSEFOLD_HOST_DEVICE constexpr bool apply(const pixel_mover& mover, plain_event& event) const {
    const events::pixel at = mover(event.x, event.y);
    const bool is_kept = pixel_mover::is_kept(at) && keeps_time(event.t);
    event = {new_time(event.t), at.x, at.y, new_polarity(saturated<std::int16_t>(event.p))};
    return is_kept;
  }
};

inline pixel_mover mover_of(const filter_operation& op, buffers arguments) {
  return {op.sensor, op.remap, arguments[filter_operation::table].as<const std::int32_t>().data()};
}

template <class T, class From>
DENSEFOLD_HOST_DEVICE inline void store_saturated(std::byte* address, From value) {
  const T stored = saturated<T>(value);
  memcpy(address, &stored, sizeof stored);
}

/// The counterpart of `field_reader`.
struct field_writer {
  std::byte* first = nullptr;
  std::uint32_t stride = 0;  ///< 0 for a field that is not wanted.
  dtype type = dtype::int8;

  DENSEFOLD_HOST_DEVICE void set(std::uint64_t index, std::int64_t value) const {
    if (stride == 0) return;
    std::byte* address = first + index * stride;
    switch (type) {
      case dtype::int64: return store_saturated<std::int64_t>(address, value);
      case dtype::int32: return store_saturated<std::int32_t>(address, value);
      case dtype::int16: return store_saturated<std::int16_t>(address, value);
      case dtype::int8: return store_saturated<std::int8_t>(address, value);
      case dtype::uint64: return store_saturated<std::uint64_t>(address, value);
      case dtype::uint32: return store_saturated<std::uint32_t>(address, value);
      case dtype::uint16: return store_saturated<std::uint16_t>(address, value);
      default: return store_saturated<std::uint8_t>(address, value);
    }
  }

  DENSEFOLD_HOST_DEVICE void swap(std::uint64_t i, std::uint64_t j) const {
    if (stride == 0) return;
    const field_reader values{first, stride, type};
    const std::int64_t moved = values[i];
    set(i, values[j]);
    set(j, moved);
  }
};

struct event_writer {
  field_writer t, x, y, p;

  static event_writer of(const event_format& format, buffers parts) {
    const auto resolve = [&](const field& f) {
      if (f.stride == 0) return field_writer{};
      return field_writer{parts[f.part].data + f.offset, f.stride, f.type};
    };
    return {resolve(format.t), resolve(format.x), resolve(format.y), resolve(format.p)};
  }

  DENSEFOLD_HOST_DEVICE void set(std::uint64_t index, const plain_event& event) const {
    t.set(index, event.t);
    x.set(index, event.x);
    y.set(index, event.y);
    p.set(index, event.p);
  }
  DENSEFOLD_HOST_DEVICE void swap(std::uint64_t i, std::uint64_t j) const {
    t.swap(i, j);
    x.swap(i, j);
    y.swap(i, j);
    p.swap(i, j);
  }
};

}  // namespace densefold::detail
