// What a draw does: to a job, and to labels.

#include "events/augment/draw.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "events/filter/transform.hpp"

namespace densefold {
namespace detail {
namespace {

constexpr std::string_view draw_call = "draw";

void require_inside(std::string_view name, const events::region& part, events::sensor_size whole) {
  const auto [corner, size] = part;
  if (corner.x >= 0 && corner.y >= 0 && size.width > 0 && size.height > 0 &&
      size.width <= whole.width - corner.x && size.height <= whole.height - corner.y) {
    return;
  }
  fail<argument_error>(during(draw_call), "the ", name, " of ", size.width, "x", size.height,
                       " at (", corner.x, ", ", corner.y, ") is not inside the picture of ",
                       whole.width, "x", whole.height);
}

void require_bounds(std::string_view name, events::bounds given, events::bounds limits) {
  require_within(draw_call, name, given.least, limits);
  require_within(draw_call, name, given.most, {given.least, limits.most});
}

perturbation perturbation_of(const events::draw& chosen) {
  require_within(draw_call, "drop", chosen.drop, allowed::share);
  require_within(draw_call, "time_scale", chosen.time_scale, allowed::time_scale);
  require_within(draw_call, "time_jitter_us", chosen.time_jitter_us, allowed::time_jitter_us);
  require_within(draw_call, "pixel_jitter", chosen.pixel_jitter, allowed::pixels);
  require_within(draw_call, "noise_events", static_cast<double>(chosen.noise_events),
                 allowed::noise_events);
  perturbation rule{
      .key = chosen.key,
      .drop_below = static_cast<std::uint64_t>(std::ldexp(chosen.drop, perturbation::drop_bits)),
      .time_scale = chosen.time_scale,
      .time_jitter_us = static_cast<float>(chosen.time_jitter_us),
      .pixel_jitter = static_cast<float>(chosen.pixel_jitter),
      .noise_events = static_cast<std::uint64_t>(chosen.noise_events)};
  for (unsigned i = 0; i < perturbation::max_drops; ++i) {
    const auto [corner, size] = chosen.dropped_areas.at(i);
    require_bounds("dropped_times", chosen.dropped_times.at(i), allowed::share);
    for (const std::int32_t each : {corner.x, corner.y, size.width, size.height}) {
      require_within(draw_call, "dropped_areas", each, allowed::pixels);
    }
    rule.dropped_times[i] = chosen.dropped_times.at(i);
    rule.dropped_areas[i] = chosen.dropped_areas.at(i);
  }
  return rule;
}

/// Also checks the steps before it, so that labels can be moved by it.
resampling resampling_of(const events::draw& chosen) {
  validate(draw_call, chosen.picture);
  require_within(draw_call, "shift", chosen.shift.x, allowed::shift);
  require_within(draw_call, "shift", chosen.shift.y, allowed::shift);
  if (chosen.crop) require_inside("crop", *chosen.crop, chosen.picture);
  require_within(draw_call, "degrees", chosen.degrees, allowed::degrees);
  require_within(draw_call, "zoom_in", chosen.zoom_in, allowed::zoom);
  require_within(draw_call, "zoom_out", chosen.zoom_out, allowed::zoom);
  if (chosen.zoom_in > 1 && chosen.zoom_out > 1) {
    fail<argument_error>(during(draw_call), option("zoom_in"), " and ", option("zoom_out"),
                         " are both above 1; choose one");
  }
  const double radians = chosen.degrees / 180 * std::numbers::pi;
  resampling rule{std::cos(radians), std::sin(radians)};
  const double factor = std::max(chosen.zoom_in, chosen.zoom_out);
  if (factor == 1) return rule;
  const events::region whole{{}, chosen.output_size()};
  const events::region part{chosen.zoom_corner, zoomed_size(whole.size, factor)};
  require_inside("zoom", part, whole.size);
  rule.from = chosen.zoom_in > 1 ? part : whole;
  rule.to = chosen.zoom_in > 1 ? whole : part;
  return rule;
}

/// The pixel of the flipped picture that becomes (0, 0).
events::pixel origin_of(const events::draw& chosen) {
  const events::pixel corner = chosen.crop ? chosen.crop->corner : events::pixel{};
  return {corner.x - chosen.shift.x, corner.y - chosen.shift.y};
}

bool is_reframed(const events::draw& chosen) {
  return chosen.crop || chosen.shift != events::pixel{};
}

/// A point after the flips, the shift and the crop.
events::point reframed(const events::draw& chosen, events::point at) {
  const auto along = [](float place, bool flips, std::int32_t side, std::int32_t origin) {
    return (flips ? static_cast<float>(side - 1) - place : place) - static_cast<float>(origin);
  };
  const events::pixel origin = origin_of(chosen);
  return {along(at.x, chosen.flips_left_right, chosen.picture.width, origin.x),
          along(at.y, chosen.flips_up_down, chosen.picture.height, origin.y)};
}

events::point rotated(const resampling& rule, events::point at, events::point centre) {
  const double right = at.x - centre.x;
  const double down = at.y - centre.y;
  return {static_cast<float>(centre.x + rule.cosine * right + rule.sine * down),
          static_cast<float>(centre.y - rule.sine * right + rule.cosine * down)};
}

/// A box along one axis. Its steps round and cut as RVT's do.
struct box_side {
  double first = 0;
  double last = 0;

  void clamp(double least, double most) {
    first = std::max(least, std::min(first, most));
    last = std::max(least, std::min(last, most));
  }

  void zoom(const events::draw& chosen, double side, double corner) {
    if (chosen.zoom_in > 1) {
      clamp(corner, std::min(corner + side / chosen.zoom_in, side - 1) - 1);
      first = (first - corner) * chosen.zoom_in;
      last = std::min((last - corner) * chosen.zoom_in, side - 1);
    } else if (chosen.zoom_out > 1) {
      first = corner + first / chosen.zoom_out;
      last = corner + std::min(last, side - chosen.zoom_out) / chosen.zoom_out;
    }
  }
};

}  // namespace

events::sensor_size zoomed_size(events::sensor_size size, double factor) {
  return {std::max(static_cast<std::int32_t>(size.width / factor), 1),
          std::max(static_cast<std::int32_t>(size.height / factor), 1)};
}

augmentation lowered(const events::draw& chosen) {
  return {perturbation_of(chosen), resampling_of(chosen)};
}

events::transform with_moves_of(const events::draw& chosen, events::transform steps) {
  if (const auto [width, height] = steps.output_size(); chosen.picture != steps.output_size()) {
    fail<argument_error>(during(draw_call), "it is for a picture of ", chosen.picture.width, "x",
                         chosen.picture.height, ", but the tensor's is ", width, "x", height);
  }
  if (chosen.flips_left_right) steps = steps.flip_left_right();
  if (chosen.flips_up_down) steps = steps.flip_up_down();
  if (chosen.flips_polarity) steps = steps.flip_polarity();
  return is_reframed(chosen) ? steps.crop(origin_of(chosen), chosen.output_size()) : steps;
}

}  // namespace detail

namespace events {

using namespace densefold::detail;

std::optional<box> draw::moved(box label) const {
  const resampling rule = resampling_of(*this);
  if (!std::isfinite(label.x + label.y + label.width + label.height) || label.width < 0 ||
      label.height < 0) {
    fail<data_error>("a box is ", label.width, " by ", label.height, " at (", label.x, ", ",
                     label.y, "); expected finite numbers, and no size below 0");
  }
  const auto [width, height] = output_size();
  box_side across;
  box_side down;
  const auto enclose = [&](std::initializer_list<point> corners, bool cuts) {
    const auto [left, right] = std::ranges::minmax(corners, {}, &point::x);
    const auto [top, bottom] = std::ranges::minmax(corners, {}, &point::y);
    across = {left.x, right.x};
    down = {top.y, bottom.y};
    if (!cuts) return;
    across.clamp(0, output_size().width - 1);
    down.clamp(0, output_size().height - 1);
  };
  const auto is_flat = [&] { return across.last <= across.first || down.last <= down.first; };
  enclose({reframed(*this, {label.x, label.y}),
           reframed(*this, {label.x + label.width, label.y + label.height})},
          is_reframed(*this));
  if (rule.rotates() && !is_flat()) {
    // RVT turns boxes about a whole pixel, which may be half a pixel from the tensor's centre.
    const point centre{std::floor(static_cast<float>(width) / 2),
                       std::floor(static_cast<float>(height) / 2)};
    const auto turned = [&](double x, double y) {
      return rotated(rule, {static_cast<float>(x), static_cast<float>(y)}, centre);
    };
    enclose({turned(across.first, down.first), turned(across.last, down.first),
             turned(across.first, down.last), turned(across.last, down.last)},
            true);
  }
  across.zoom(*this, width, zoom_corner.x);
  down.zoom(*this, height, zoom_corner.y);
  if (is_flat()) return std::nullopt;
  return box{static_cast<float>(across.first), static_cast<float>(down.first),
             static_cast<float>(across.last - across.first),
             static_cast<float>(down.last - down.first)};
}

point draw::moved(point label) const {
  const resampling rule = resampling_of(*this);
  const auto [width, height] = output_size();
  const point at = rotated(rule, reframed(*this, label),
                           {static_cast<float>(width - 1) / 2, static_cast<float>(height - 1) / 2});
  if (!rule.zooms()) return at;
  const auto resized = [](double place, int from_corner, int from_side, int corner, int side) {
    return static_cast<float>((place - from_corner + 0.5) * side / from_side - 0.5 + corner);
  };
  const region& from = rule.from;
  const region& to = rule.to;
  return {resized(at.x, from.corner.x, from.size.width, to.corner.x, to.size.width),
          resized(at.y, from.corner.y, from.size.height, to.corner.y, to.size.height)};
}

point draw::moved_vector(point label) const {
  const resampling rule = resampling_of(*this);
  const point turned = rotated(
      rule, {flips_left_right ? -label.x : label.x, flips_up_down ? -label.y : label.y}, {});
  if (!rule.zooms()) return turned;
  return {static_cast<float>(double{turned.x} * rule.to.size.width / rule.from.size.width),
          static_cast<float>(double{turned.y} * rule.to.size.height / rule.from.size.height)};
}

void draw::find_sources(std::span<std::int32_t> indices) const {
  const resampling rule = resampling_of(*this);
  const sensor_size size = output_size();
  if (indices.size() != static_cast<std::size_t>(size.width) * size.height) {
    fail<argument_error>("find_sources: there is room for ", indices.size(),
                         " indices, but the output is ", size.width, "x", size.height);
  }
  const pixel origin = origin_of(*this);
  for (std::int32_t row = 0; row < size.height; ++row) {
    for (std::int32_t column = 0; column < size.width; ++column) {
      const pixel from = rule.source_of(size, column, row);
      const std::int32_t x = from.x + origin.x;
      const std::int32_t y = from.y + origin.y;
      std::int32_t& index = indices[row * size.width + column] = -1;
      if (from.x < 0 || !is_inside(picture, x, y)) continue;
      index = (flips_up_down ? picture.height - 1 - y : y) * picture.width +
              (flips_left_right ? picture.width - 1 - x : x);
    }
  }
}

}  // namespace events
}  // namespace densefold
