#include "events/oracle.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

namespace densefold::test::oracle {
namespace {

__extension__ using wide = __int128;

std::optional<std::size_t> cell_of(const event& e, events::sensor_size sensor, bool by_polarity) {
  if (e.x < 0 || e.x >= sensor.width || e.y < 0 || e.y >= sensor.height) return std::nullopt;
  return ((by_polarity && e.p > 0 ? sensor.height : 0) + e.y) * sensor.width + e.x;
}

std::size_t pixels_of(events::sensor_size sensor) { return sensor.width * sensor.height; }

/// Enough half-open windows to hold `last`, a position counted from the start of the first.
std::int64_t windows_to_hold(std::int64_t last, std::int64_t width, std::int64_t stride) {
  std::int64_t count = 1;
  while ((count - 1) * stride + width <= last && count * stride <= last) ++count;
  return count;
}

}  // namespace

stream with_times_held(stream events) {
  for (std::size_t i = 1; i < events.size(); ++i)
    events[i].t = std::max(events[i].t, events[i - 1].t);
  return events;
}

values voxel_grid(const stream& events, const events::voxel_options& options) {
  const std::int64_t start = options.start_us.value_or(events.front().t);
  const std::int64_t end = options.end_us.value_or(events.back().t);
  const std::int64_t span = std::max<std::int64_t>(end - start, 1);
  std::vector<wide> numerators(options.bins * pixels_of(options.sensor));
  for (const event& e : events) {
    const std::optional<std::size_t> pixel = cell_of(e, options.sensor, false);
    if (!pixel || e.t < start || e.t > end) continue;
    for (std::int64_t bin = 0; bin < options.bins; ++bin) {
      const wide offset = wide{options.bins - 1} * (e.t - start) - wide{bin} * span;
      const wide weight = std::max<wide>(0, span - (offset < 0 ? -offset : offset));
      numerators[bin * pixels_of(options.sensor) + *pixel] += e.p > 0 ? weight : -weight;
    }
  }
  values grid;
  for (const wide numerator : numerators) {
    const double value = static_cast<double>(numerator) / static_cast<double>(span);
    grid.push_back(options.dtype == dtype::float64 ? value : static_cast<float>(value));
  }
  return grid;
}

values frames(const stream& events, const events::frame_options& options) {
  const bool by_time = options.bins != 0 || options.window_us != 0;
  const auto size = static_cast<std::int64_t>(events.size());
  const std::int64_t last = by_time ? events.back().t - events.front().t : size - 1;
  const std::int64_t bins = options.bins + options.count_bins;
  const std::int64_t width = static_cast<std::int64_t>(options.window_us) + options.count;
  const std::int64_t stride = width - static_cast<std::int64_t>(options.overlap);
  const std::int64_t count = bins != 0 ? bins : windows_to_hold(last, width, stride);
  const std::size_t cells = pixels_of(options.sensor) * (options.merge_polarities ? 1 : 2);

  values result(count * cells);
  for (std::int64_t i = 0; i < size; ++i) {
    const auto cell = cell_of(events[i], options.sensor, !options.merge_polarities);
    const std::int64_t position = by_time ? events[i].t - events.front().t : i;
    const wide bin = wide{bins} * position / (by_time ? std::max<std::int64_t>(last, 1) : size);
    for (std::int64_t k = 0; k < count && cell; ++k) {
      const bool holds = bins != 0 ? k == std::min<wide>(bin, bins - 1)
                                   : position >= k * stride && position < k * stride + width;
      if (holds) ++result[k * cells + *cell];
    }
  }
  return result;
}

values time_surface(const stream& events, const events::surface_options& options) {
  const auto width = static_cast<std::int64_t>(options.window_us);
  const std::int64_t stride = width - static_cast<std::int64_t>(options.overlap);
  const std::int64_t count = windows_to_hold(events.back().t - events.front().t, width, stride);
  const std::size_t cells = pixels_of(options.sensor) * (options.merge_polarities ? 1 : 2);

  values result(count * cells);
  for (std::int64_t k = 0; k < count; ++k) {
    for (const event& e : events) {
      const auto cell = cell_of(e, options.sensor, !options.merge_polarities);
      const std::int64_t position = e.t - events.front().t;
      const std::int64_t age = k * stride + width - position;
      if (!cell || age <= 0 || position % stride >= width) continue;
      result[k * cells + *cell] = std::exp(-static_cast<double>(age) / options.tau_us);
    }
  }
  return result;
}

}  // namespace densefold::test::oracle
