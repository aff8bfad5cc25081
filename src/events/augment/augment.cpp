// The steps of an `augment`, and how a sample draws from them.

#include "densefold/events/augment.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "events/augment/draw.hpp"
#include "events/filter/transform.hpp"

namespace densefold {
namespace detail {
namespace {

/// Each step has random numbers of its own, so that adding a step leaves the others' draws alone.
enum class augment_step : std::uint8_t {
  events,
  drop,
  drop_time,
  drop_area,
  event_drop,
  skew_time,
  noise,
  flip_left_right,
  flip_up_down,
  flip_polarity,
  shift,
  crop,
  rotate,
  zoom,
};

/// The random numbers of one step of one sample.
class random_sequence {
 public:
  random_sequence(std::uint64_t sample_key, augment_step step)
      : key_(random_bits(sample_key, static_cast<std::uint64_t>(step))) {}

  std::uint64_t bits() { return random_bits(key_, counter_++); }
  double between(events::bounds range) {
    return range.least + (range.most - range.least) * static_cast<double>(bits() >> 11) * 0x1p-53;
  }
  bool happens(double probability) { return between({0, 1}) < probability; }
  /// Both ends are included.
  std::int32_t whole(std::int32_t least, std::int32_t most) {
    return least + static_cast<std::int32_t>(random_below(bits(), most - least + 1));
  }

  /// A stretch that is this share of all.
  events::bounds stretch(double share) {
    const double start = between({0, 1 - share});
    return {start, std::min(start + share, 1.0)};
  }
  events::region region_of(events::sensor_size size, events::sensor_size within) {
    return {{whole(0, within.width - size.width), whole(0, within.height - size.height)}, size};
  }
  events::region area(double ratio, events::sensor_size sensor) {
    return region_of({static_cast<std::int32_t>(ratio * sensor.width),
                      static_cast<std::int32_t>(ratio * sensor.height)},
                     sensor);
  }

 private:
  std::uint64_t key_;
  std::uint64_t counter_ = 0;
};

double checked_setting(const char* step, const char* name, double value, events::bounds limits) {
  require_within(step, name, value, limits);
  return value;
}

events::bounds checked_bounds(const char* step, const char* name, events::bounds given,
                              events::bounds limits) {
  require_within(step, name, given.least, limits);
  require_within(step, name, given.most, limits);
  if (given.most < given.least) {
    fail<argument_error>(during(step), option(name), " runs from ", given.least, " down to ",
                         given.most, "; give the lesser first");
  }
  return given;
}

/// Where a zoom of `side` pixels may start, to show all of a box or else as much as it can.
std::int32_t start_showing(random_sequence& random, double first, double length, std::int32_t side,
                           std::int32_t whole_side) {
  const auto fitting = [&](double start) {
    return static_cast<std::int32_t>(std::clamp<double>(start, 0, whole_side - side));
  };
  const std::int32_t box_at_end = fitting(std::ceil(first + length) + 1 - side);
  const std::int32_t box_at_start = fitting(first);
  return random.whole(std::min(box_at_end, box_at_start), std::max(box_at_end, box_at_start));
}

}  // namespace
}  // namespace detail

namespace events {

using namespace densefold::detail;

template <class T>
augment augment::with(const char* step, std::optional<T> augment::* setting, const T& value) const {
  if ((this->*setting).has_value()) {
    fail<argument_error>(during(step), "the augment has this step already; give each once");
  }
  augment longer = *this;
  longer.*setting = value;
  return longer;
}

augment augment::drop(double probability, std::optional<double> most) const {
  return with("drop", &augment::drop_,
              checked_bounds("drop", "probability", {probability, most.value_or(probability)},
                             allowed::share));
}

augment augment::drop_time(double ratio, std::optional<double> most) const {
  return with("drop_time", &augment::drop_time_,
              checked_bounds("drop_time", "ratio", {ratio, most.value_or(ratio)}, allowed::share));
}

augment augment::drop_area(double ratio, std::optional<double> most) const {
  return with("drop_area", &augment::drop_area_,
              checked_bounds("drop_area", "ratio", {ratio, most.value_or(ratio)}, allowed::share));
}

augment augment::event_drop() const { return with("event_drop", &augment::event_drop_, true); }

augment augment::skew_time(double factor, std::optional<double> most) const {
  return with(
      "skew_time", &augment::skew_,
      checked_bounds("skew_time", "factor", {factor, most.value_or(factor)}, allowed::time_scale));
}

augment augment::jitter_time(double deviation_us) const {
  return with(
      "jitter_time", &augment::jitter_time_,
      checked_setting("jitter_time", "deviation_us", deviation_us, allowed::time_jitter_us));
}

augment augment::jitter_pixels(double deviation) const {
  return with("jitter_pixels", &augment::jitter_pixels_,
              checked_setting("jitter_pixels", "deviation", deviation, allowed::pixels));
}

augment augment::noise(std::int64_t count, std::optional<std::int64_t> most) const {
  const bounds counts{static_cast<double>(count), static_cast<double>(most.value_or(count))};
  return with("noise", &augment::noise_,
              checked_bounds("noise", "count", counts, allowed::noise_events));
}

augment augment::flip_left_right(double probability) const {
  return with("flip_left_right", &augment::flip_left_right_,
              checked_setting("flip_left_right", "probability", probability, allowed::share));
}

augment augment::flip_up_down(double probability) const {
  return with("flip_up_down", &augment::flip_up_down_,
              checked_setting("flip_up_down", "probability", probability, allowed::share));
}

augment augment::flip_polarity(double probability) const {
  return with("flip_polarity", &augment::flip_polarity_,
              checked_setting("flip_polarity", "probability", probability, allowed::share));
}

augment augment::shift(pixel most) const {
  require_within("shift", "x", most.x, {0, allowed::shift.most});
  require_within("shift", "y", most.y, {0, allowed::shift.most});
  return with("shift", &augment::shift_, most);
}

augment augment::crop(sensor_size size) const {
  require_within("crop", "width", size.width, {1, max_sensor_side});
  require_within("crop", "height", size.height, {1, max_sensor_side});
  return with("crop", &augment::crop_, size);
}

augment augment::rotate(bounds degrees, double probability) const {
  return with("rotate", &augment::rotate_,
              {checked_bounds("rotate", "degrees", degrees, {0, allowed::degrees.most}),
               checked_setting("rotate", "probability", probability, allowed::share)});
}

augment augment::zoom(double probability, bounds in, bounds out, double in_share) const {
  return with("zoom", &augment::zoom_,
              {checked_setting("zoom", "probability", probability, allowed::share),
               checked_bounds("zoom", "zoom_in", in, allowed::zoom),
               checked_bounds("zoom", "zoom_out", out, allowed::zoom),
               checked_setting("zoom", "in_share", in_share, allowed::share)});
}

bool augment::has_steps() const {
  return drop_ || drop_time_ || drop_area_ || event_drop_.has_value() || skew_ || jitter_time_ ||
         jitter_pixels_ || noise_ || flip_left_right_ || flip_up_down_ || flip_polarity_ ||
         shift_ || crop_ || rotate_ || zoom_;
}

draw augment::draw_for(const transform& steps, std::uint64_t seed, std::uint64_t sample,
                       std::span<const box> boxes) const {
  using enum augment_step;
  validate("augment", steps.input_size());
  const std::uint64_t key = random_bits(random_bits(seed, 0), sample);
  draw chosen{.picture = steps.output_size()};
  draw_on_events(steps.input_size(), key, chosen);

  const auto happens = [&](augment_step step, std::optional<double> probability) {
    return random_sequence(key, step).happens(probability.value_or(0));
  };
  chosen.flips_left_right = happens(flip_left_right, flip_left_right_);
  chosen.flips_up_down = happens(flip_up_down, flip_up_down_);
  chosen.flips_polarity = happens(flip_polarity, flip_polarity_);
  if (random_sequence random(key, shift); shift_) {
    chosen.shift = {random.whole(-shift_->x, shift_->x), random.whole(-shift_->y, shift_->y)};
  }
  if (crop_) {
    const auto [width, height] = chosen.picture;
    if (crop_->width > width || crop_->height > height) {
      fail<argument_error>(during("crop"), option("size"), " is ", crop_->width, "x", crop_->height,
                           ", which does not fit the picture of ", width, "x", height);
    }
    chosen.crop = random_sequence(key, crop).region_of(*crop_, chosen.picture);
  }
  if (random_sequence random(key, rotate); rotate_ && random.happens(rotate_->probability)) {
    const double degrees = random.between(rotate_->degrees);
    chosen.degrees = random.happens(0.5) ? degrees : -degrees;
  }
  draw_zoom(key, boxes, chosen);
  return chosen;
}

void augment::draw_on_events(sensor_size sensor, std::uint64_t key, draw& chosen) const {
  using enum augment_step;
  chosen.key = random_sequence(key, events).bits();
  if (drop_) chosen.drop = random_sequence(key, drop).between(*drop_);
  if (random_sequence random(key, drop_time); drop_time_) {
    chosen.dropped_times[0] = random.stretch(random.between(*drop_time_));
  }
  if (random_sequence random(key, drop_area); drop_area_) {
    chosen.dropped_areas[0] = random.area(random.between(*drop_area_), sensor);
  }
  if (random_sequence random(key, event_drop); event_drop_.has_value()) {
    switch (random.whole(0, 3)) {
      case 1: chosen.dropped_times[1] = random.stretch(random.whole(1, 9) / 10.0); break;
      case 2: chosen.dropped_areas[1] = random.area(random.whole(1, 5) / 20.0, sensor); break;
      case 3: chosen.drop += (1 - chosen.drop) * (random.whole(1, 9) / 10.0); break;
      default: break;
    }
  }
  if (skew_) chosen.time_scale = random_sequence(key, skew_time).between(*skew_);
  chosen.time_jitter_us = jitter_time_.value_or(0);
  chosen.pixel_jitter = jitter_pixels_.value_or(0);
  if (noise_) {
    chosen.noise_events = random_sequence(key, noise)
                              .whole(static_cast<std::int32_t>(noise_->least),
                                     static_cast<std::int32_t>(noise_->most));
  }
}

/// The steps before the zoom must have been drawn, since they move the boxes.
void augment::draw_zoom(std::uint64_t key, std::span<const box> boxes, draw& chosen) const {
  random_sequence random(key, augment_step::zoom);
  if (!zoom_ || !random.happens(zoom_->probability)) return;
  const bool is_in = random.happens(zoom_->in_share);
  const double factor = random.between(is_in ? zoom_->in : zoom_->out);
  const sensor_size whole = chosen.output_size();
  const sensor_size part = zoomed_size(whole, factor);
  std::vector<box> visible;
  for (const box& each : is_in ? boxes : std::span<const box>{}) {
    if (const std::optional<box> moved = chosen.moved(each)) visible.push_back(*moved);
  }
  if (visible.empty()) {
    chosen.zoom_corner = random.region_of(part, whole).corner;
  } else {
    const box& kept = visible[random_below(random.bits(), visible.size())];
    chosen.zoom_corner = {start_showing(random, kept.x, kept.width, part.width, whole.width),
                          start_showing(random, kept.y, kept.height, part.height, whole.height)};
  }
  (is_in ? chosen.zoom_in : chosen.zoom_out) = factor;
}

}  // namespace events
}  // namespace densefold
