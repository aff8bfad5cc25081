#include "events/oracle.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>

namespace densefold::test::oracle {
namespace {

using events::convention;
using events::sensor_size;
__extension__ using wide = __int128;

std::optional<std::size_t> cell_of(const event& e, sensor_size sensor, bool by_polarity) {
  if (e.x < 0 || e.x >= sensor.width || e.y < 0 || e.y >= sensor.height) return std::nullopt;
  return ((by_polarity && e.p > 0 ? sensor.height : 0) + e.y) * sensor.width + e.x;
}

std::size_t pixels_of(sensor_size sensor) { return sensor.width * sensor.height; }

/// Both ends included.
struct time_span {
  template <class Options>
  time_span(const stream& events, const Options& options)
      : start(options.start_us.value_or(events.empty() ? 0 : events.front().t)),
        end(options.end_us.value_or(events.empty() ? start : events.back().t)) {}

  bool holds(const event& e) const { return e.t >= start && e.t <= end; }
  std::int64_t divisor() const { return std::max<std::int64_t>(end - start, 1); }
  std::int64_t bin_of(const event& e, std::int64_t bins) const {
    return std::min<wide>(wide{bins} * (e.t - start) / divisor(), bins - 1);
  }
  float share_before(const event& e) const {
    return static_cast<float>(e.t - start) / static_cast<float>(divisor());
  }

  std::int64_t start;
  std::int64_t end;
};

/// Enough half-open windows to hold `last`, a position counted from the start of the first.
std::int64_t windows_to_hold(std::int64_t last, std::int64_t width, std::int64_t stride) {
  std::int64_t count = 1;
  while ((count - 1) * stride + width <= last && count * stride <= last) ++count;
  return count;
}

/// Rectifying is linear, so it can move a finished grid's cells in place of the events.
values rectified(const values& grid, const events::voxel_options& options) {
  const std::size_t pixels = pixels_of(options.sensor);
  const bool is_e2vid = options.convention == convention::e2vid;
  const bool truncates = is_e2vid || options.convention == convention::dsec;
  values result(grid.size());
  for (std::size_t from = 0; from < grid.size(); ++from) {
    const double x = options.rectify_map[from % pixels * 2];
    const double y = options.rectify_map[from % pixels * 2 + 1];
    for (int corner = 0; corner < (is_e2vid ? 1 : 4); ++corner) {
      const event to{0, std::llround(truncates ? std::trunc(x) : std::floor(x)) + corner % 2,
                     std::llround(truncates ? std::trunc(y) : std::floor(y)) + corner / 2};
      const double share = is_e2vid ? 1 : (1 - std::abs(to.x - x)) * (1 - std::abs(to.y - y));
      if (const auto pixel = cell_of(to, options.sensor, false)) {
        result[from / pixels * pixels + *pixel] += share * grid[from];
      }
    }
  }
  return result;
}

values tensor_of(const stream& events, const events::voxel_options& options) {
  const time_span span(events, options);
  const bool is_separate = options.separate_polarities;
  const std::size_t cells = pixels_of(options.sensor) * (is_separate ? 2 : 1);
  std::vector<wide> numerators(options.bins * cells);
  for (const event& e : events) {
    const std::optional<std::size_t> cell = cell_of(e, options.sensor, is_separate);
    if (!cell || !span.holds(e)) continue;
    for (std::int64_t bin = 0; bin < options.bins; ++bin) {
      const wide offset = wide{options.bins - 1} * (e.t - span.start) - wide{bin} * span.divisor();
      const wide weight = std::max<wide>(0, span.divisor() - (offset < 0 ? -offset : offset));
      numerators[bin * cells + *cell] += e.p > 0 || is_separate ? weight : -weight;
    }
  }
  values grid;
  for (const wide numerator : numerators) {
    grid.push_back(static_cast<double>(numerator) / static_cast<double>(span.divisor()));
  }
  if (!options.rectify_map.empty()) grid = rectified(grid, options);
  if (options.normalize) grid = normalized(grid, grid, options.convention);
  for (double& value : grid) {
    if (options.dtype != dtype::float64) value = static_cast<float>(value);
  }
  return grid;
}

/// SpikingJelly's frames have one whole length, and what lies beyond goes to the last.
values spikingjelly_frames(const stream& events, const events::frame_options& options) {
  const time_span span(events, options);
  const bool by_count = options.count_bins != 0;
  const std::int64_t total = by_count ? std::ssize(events) : span.end - span.start;
  const auto width = static_cast<std::int64_t>(options.window_us);
  const std::int64_t count = std::max<std::int64_t>(
      width != 0 ? (total + width - 1) / width : options.bins + options.count_bins, 1);
  const std::int64_t length = width != 0 ? width : total / count;
  const std::size_t cells = pixels_of(options.sensor) * (options.merge_polarities ? 1 : 2);

  values result(count * cells);
  for (std::int64_t i = 0; i < std::ssize(events); ++i) {
    const auto cell = cell_of(events[i], options.sensor, !options.merge_polarities);
    if (!cell || !span.holds(events[i])) continue;
    const std::int64_t position = by_count ? i : events[i].t - span.start;
    std::int64_t k = 0;
    while (k + 1 < count && position >= (k + 1) * length) ++k;
    ++result[k * cells + *cell];
  }
  return result;
}

values own_frames(const stream& events, const events::frame_options& options) {
  const time_span span(events, options);
  const auto size = static_cast<std::int64_t>(events.size());
  const std::int64_t width = static_cast<std::int64_t>(options.window_us) + options.count;
  const std::int64_t stride = width - static_cast<std::int64_t>(options.overlap);
  const std::int64_t last = options.count != 0 ? size - 1 : span.end - span.start;
  const std::int64_t count = width != 0
                                 ? windows_to_hold(last, width, stride)
                                 : std::max<std::int64_t>(options.bins + options.count_bins, 1);
  const std::size_t cells = pixels_of(options.sensor) * (options.merge_polarities ? 1 : 2);

  values result(count * cells);
  for (std::int64_t i = 0; i < size; ++i) {
    const auto cell = cell_of(events[i], options.sensor, !options.merge_polarities);
    if (!cell || !span.holds(events[i])) continue;
    const std::int64_t position = options.count != 0 ? i : events[i].t - span.start;
    const std::int64_t bin =
        options.count_bins != 0 ? count * i / size : span.bin_of(events[i], count);
    for (std::int64_t k = 0; k < count; ++k) {
      const bool holds =
          width == 0 ? k == bin : position >= k * stride && position < k * stride + width;
      if (holds) ++result[k * cells + *cell];
    }
  }
  return result;
}

values tensor_of(const stream& events, const events::frame_options& options) {
  values counts = options.convention == convention::spikingjelly
                      ? spikingjelly_frames(events, options)
                      : own_frames(events, options);
  for (double& count : counts) count = options.binary && count > 0 ? 1 : count;
  return counts;
}

/// For each output and each cell of both polarities, the ages of its events, the newest last.
template <class Options>
std::vector<values> ages_of(const stream& events, const Options& options, std::int64_t overlap) {
  const time_span span(events, options);
  const auto width = static_cast<std::int64_t>(options.window_us);
  const std::int64_t stride = width - overlap;
  const std::int64_t count =
      width != 0 ? windows_to_hold(span.end - span.start, width, stride)
                 : std::max<std::int64_t>(options.bins + options.times_us.size(), 1);
  const auto age_at = [&](std::int64_t k, const event& e) -> double {
    const std::int64_t position = e.t - span.start;
    constexpr double unknown = -1;
    if (!options.times_us.empty()) {
      return e.t < options.times_us[k] ? options.times_us[k] - e.t : unknown;
    }
    if (width != 0) {
      const std::int64_t age = k * stride + width - position;
      return age > 0 && position % stride < width ? age : unknown;
    }
    if (!span.holds(e) || span.bin_of(e, count) > k) return unknown;
    return static_cast<double>(wide{k + 1} * (span.end - span.start) - wide{count} * position) /
           count;
  };
  const std::size_t cells = 2 * pixels_of(options.sensor);
  std::vector<values> ages(count * cells);
  for (std::int64_t k = 0; k < count; ++k) {
    for (const event& e : events) {
      const auto cell = cell_of(e, options.sensor, true);
      if (cell && age_at(k, e) >= 0) ages[k * cells + *cell].push_back(age_at(k, e));
    }
  }
  return ages;
}

values tensor_of(const stream& events, const events::surface_options& options) {
  const std::vector<values> ages = ages_of(events, options, std::llround(options.overlap));
  const std::size_t pixels = pixels_of(options.sensor);
  const std::size_t merged = options.merge_polarities ? 2 : 1;
  values result(ages.size() / merged);
  for (std::size_t i = 0; i < ages.size(); ++i) {
    double& value = result[i / pixels / merged * pixels + i % pixels];
    if (!ages[i].empty()) value = std::max(value, std::exp(-ages[i].back() / options.tau_us));
  }
  return result;
}

values tensor_of(const stream& events, const events::tore_options& options) {
  const std::vector<values> ages = ages_of(events, options, 0);
  const std::size_t pixels = pixels_of(options.sensor);
  const std::size_t depth = options.depth;
  values result;
  for (std::size_t plane = 0; plane < ages.size() / pixels * depth; ++plane) {
    const std::size_t with_on_first = (plane / depth) ^ 1;
    for (const values& own : std::span(ages).subspan(with_on_first * pixels, pixels)) {
      const double age = plane % depth < own.size() ? own.rbegin()[plane % depth] : INFINITY;
      result.push_back(std::max(0.0, std::log((std::min(age, 5e6) + 1) / 151)));
    }
  }
  return result;
}

values tensor_of(const stream& events, const events::histogram_options& options) {
  const time_span span(events, options);
  const bool is_rvt = options.convention == convention::rvt;
  const std::size_t pixels = pixels_of(options.sensor);
  values result(2 * options.bins * pixels);
  for (const event& e : events) {
    const auto pixel = cell_of(e, options.sensor, false);
    if (!pixel || !span.holds(e)) continue;
    const auto in_float = static_cast<std::int64_t>(span.share_before(e) * options.bins);
    const std::int64_t bin =
        is_rvt ? std::min(in_float, options.bins - 1) : span.bin_of(e, options.bins);
    ++result[((e.p > 0 ? options.bins : 0) + bin) * pixels + *pixel];
  }
  for (double& count : result) {
    if (options.wraps.value_or(is_rvt)) count = std::fmod(count, 256);
    count = std::min<double>(count, std::min(options.cutoff, 255));
  }
  return result;
}

values tensor_of(const stream& events, const events::density_options& options) {
  const time_span span(events, options);
  const bool is_rvt = options.convention == convention::rvt;
  const std::size_t pixels = pixels_of(options.sensor);
  values result(options.bins * pixels);
  for (const event& e : events) {
    const auto pixel = cell_of(e, options.sensor, false);
    if (!pixel || !span.holds(e)) continue;
    const float share = std::clamp(span.share_before(e), 1e-6F, 1 - 1e-6F);
    const float first_in_float = std::floor(options.bins - std::log(share) / std::log(0.5F));
    for (std::int64_t k = 0; k < options.bins; ++k) {
      const bool is_early = is_rvt
                                ? first_in_float <= k
                                : wide{e.t - span.start} << (options.bins - 1 - k) < span.divisor();
      if (is_early || k == options.bins - 1) result[k * pixels + *pixel] += e.p > 0 ? 1 : -1;
    }
  }
  for (double& sum : result) {
    if (options.wraps.value_or(is_rvt)) sum = static_cast<std::int8_t>(std::llround(sum));
    sum = std::clamp<double>(sum, -options.cutoff.value_or(128), options.cutoff.value_or(127));
  }
  return result;
}

values tensor_of(const stream& events, const events::bina_rep_options& options) {
  const values counts =
      tensor_of(events, events::frame_options{.sensor = options.sensor,
                                              .bins = options.frames * options.bits,
                                              .start_us = options.start_us,
                                              .end_us = options.end_us});
  const std::size_t cells = 2 * pixels_of(options.sensor);
  values result(options.frames * cells);
  for (std::size_t i = 0; i < counts.size(); ++i) {
    double& number = result[i / cells / options.bits * cells + i % cells];
    number = 2 * number + (counts[i] > 0 ? 1 : 0);
  }
  const auto all_ones = static_cast<float>(std::ldexp(1, options.bits) - 1);
  for (double& number : result) number = static_cast<float>(number) / all_ones;
  return result;
}

values tensor_of(const stream& events, const events::hats_options& options) {
  const time_span span(events, options);
  const std::int64_t side = options.patch_size;
  const std::int64_t cell = options.cell_size;
  const std::int64_t across = (options.sensor.width + cell - 1) / cell;
  std::vector<stream> groups(2 * across * ((options.sensor.height + cell - 1) / cell));
  for (const event& e : events) {
    if (!cell_of(e, options.sensor, false) || !span.holds(e)) continue;
    groups[2 * (e.y / cell * across + e.x / cell) + (e.p > 0 ? 1 : 0)].push_back(e);
  }
  const auto weight_at = [&](double age) {
    if (options.decay == events::decay::exponential) return std::exp(-age / options.tau_us);
    const double line = 1 - age / (3 * options.tau_us);
    return options.convention == convention::tonic ? line : std::max(line, 0.0);
  };
  values result;
  for (const stream& group : groups) {
    values patch(side * side);
    for (std::size_t i = 0; i < group.size(); ++i) {
      for (const event& earlier : std::span(group).first(i + 1)) {
        const event offset{group[i].t - earlier.t, earlier.x - group[i].x + side / 2,
                           earlier.y - group[i].y + side / 2};
        const auto at = cell_of(offset, {options.patch_size, options.patch_size}, false);
        if (at && offset.t <= options.max_age_us) patch[*at] += weight_at(offset.t) / group.size();
      }
    }
    result.insert(result.end(), patch.begin(), patch.end());
  }
  return result;
}

/// Some of the events, by their indices.
struct selection {
  interval indices;
  std::optional<interval> own_times{};  ///< Set if bins divide the window itself.
};

std::vector<selection> select(const stream& events, const events::windowing& windows,
                              std::optional<std::int64_t> start_us, convention whose) {
  const auto before = [&](std::int64_t t) -> std::int64_t {
    return std::ranges::count_if(events, [t](const event& e) { return e.t < t; });
  };
  const auto up_to = [&](std::int64_t end) { return before(end + int{whose == convention::rvt}); };
  const std::int64_t length = windows.duration_us + windows.count;
  const std::int64_t step = windows.step != 0 ? windows.step : length;
  const bool are_regular = !windows.ends_us && length != 0;
  const std::span ends = windows.ends_us.value_or(std::span<const std::int64_t>());
  std::vector<selection> result;
  if (windows.count != 0) {
    const auto size = static_cast<std::int64_t>(events.size());
    for (const std::int64_t end : ends) {
      result.push_back({{std::max<std::int64_t>(up_to(end) - length, 0), up_to(end)}});
    }
    for (std::int64_t k = 0; are_regular && k < windows_to_hold(size - 1, length, step); ++k) {
      result.push_back({{k * step, std::min(k * step + length, size)}});
    }
    return result;
  }
  std::vector<interval> times;
  if (windows.list) times.assign(windows.list->begin(), windows.list->end());
  for (const std::int64_t end : ends) times.push_back({end - length, end});
  if (are_regular) {
    const std::int64_t start = start_us.value_or(events.front().t);
    for (std::int64_t k = 0; k < windows_to_hold(events.back().t - start, length, step); ++k) {
      times.push_back({start + k * step, start + k * step + length});
    }
  }
  for (const interval& own : times) {
    result.push_back({{before(own.begin), up_to(own.end)}});
    if (whose == convention::densefold) result.back().own_times = own;
  }
  return result;
}

std::vector<selection> select(const stream& events, const events::representation& what) {
  return std::visit(
      [&](const auto& options) {
        return select(events, options.windows, options.start_us, options.convention);
      },
      what);
}

}  // namespace

stream in_order(stream events) {
  std::ranges::stable_sort(events, {}, &event::t);
  return events;
}

stream repaired(stream events, const events::representation& what) {
  const auto whose = std::visit([](const auto& options) { return options.convention; }, what);
  if (whose != events::convention::rvt) return in_order(std::move(events));
  for (std::size_t i = 1; i < events.size(); ++i)
    events[i].t = std::max(events[i].t, events[i - 1].t);
  return events;
}

std::uint64_t count_backsteps(const stream& events) {
  std::int64_t latest_us = INT64_MIN;
  return std::ranges::count_if(
      events, [&](const event& e) { return e.t < (latest_us = std::max(latest_us, e.t)); });
}

values compute(const stream& events, const events::representation& what) {
  const auto whole = [](const stream& all, const events::representation& how) {
    return std::visit([&](const auto& options) { return tensor_of(all, options); }, how);
  };
  const std::vector<selection> windows = select(events, what);
  if (windows.empty()) return whole(events, what);
  values stack;
  for (const selection& window : windows) {
    events::representation own = what;
    std::visit(
        [&](auto& options) {
          options.start_us = options.end_us = std::nullopt;
          if (!window.own_times) return;
          options.start_us = window.own_times->begin;
          options.end_us = window.own_times->end;
        },
        own);
    const values item =
        whole({events.begin() + window.indices.begin, events.begin() + window.indices.end}, own);
    stack.insert(stack.end(), item.begin(), item.end());
  }
  return stack;
}

values normalized(values grid, const values& mask, convention whose) {
  values chosen;
  for (std::size_t i = 0; i < grid.size(); ++i) {
    if (mask[i] != 0) chosen.push_back(grid[i]);
  }
  long double mean = 0;
  long double squares = 0;
  for (const double value : chosen) mean += static_cast<long double>(value) / chosen.size();
  for (const double value : chosen) squares += (value - mean) * (value - mean);
  const bool vary = std::ranges::any_of(chosen, [&](double value) { return value != chosen[0]; });
  const long double deviation =
      vary ? std::sqrt(squares / (chosen.size() - int{whose == convention::dsec})) : 1;
  for (std::size_t i = 0; i < grid.size(); ++i) {
    grid[i] = vary && mask[i] != 0 ? static_cast<double>((grid[i] - mean) / deviation) : 0;
  }
  return grid;
}

std::vector<bool> in_any_window(const stream& events, const events::representation& what) {
  std::vector<bool> result(events.size());
  for (const selection& window : select(events, what)) {
    std::fill(result.begin() + window.indices.begin, result.begin() + window.indices.end, true);
  }
  return result;
}

stream kept_by(const stream& events, const events::filter_options& options) {
  const bool is_tonic = options.convention == convention::tonic;
  stream seen;
  stream kept;
  for (const event& e : events) {
    if (!cell_of(e, options.sensor, false)) continue;
    const auto has_earlier = [&](std::int64_t distance, std::int64_t most_us) {
      return std::ranges::any_of(seen, [&](const event& other) {
        return std::abs(other.x - e.x) + std::abs(other.y - e.y) == distance &&
               e.t - other.t <= most_us;
      });
    };
    bool is_kept = e.t >= options.start_us.value_or(e.t) && e.t < options.end_us.value_or(e.t + 1);
    if (const auto within = options.denoise_us) {
      is_kept &= has_earlier(1, *within - 1) || (is_tonic && e.t < *within);
    }
    if (const auto period = options.refractory_us) {
      is_kept &= !has_earlier(0, *period) && !(is_tonic && e.t <= 0);
    }
    seen.push_back(e);
    if (is_kept) kept.push_back(e);
  }
  return kept;
}

double nearest_float16(double value) {
  const auto at = [](int bits) { return value_of({static_cast<std::uint16_t>(bits)}); };
  const double size = std::abs(value);
  const auto finite = std::views::iota(1, 0x7BFF);
  const int above =
      *std::ranges::partition_point(finite, [&](int bits) { return at(bits) < size; });
  const double middle = (at(above - 1) + at(above)) / 2;
  const bool goes_up = size > middle || (size == middle && above % 2 == 0);
  return std::copysign(at(goes_up ? above : above - 1), value);
}

}  // namespace densefold::test::oracle
