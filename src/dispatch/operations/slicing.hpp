#pragma once

// Which events go to which output. A `slice_rule` and the span of the events give a `slice_grid`,
// which has each slice as integer thresholds. The host and the device both plan with this.

#include <cmath>
#include <cstdint>

#include "base/host_device.hpp"
#include "densefold/events/options.hpp"
#include "dispatch/operations/event_math.hpp"

namespace densefold::detail {

/// Up to here a double holds every whole number.
inline constexpr std::int64_t max_window_length = std::int64_t{1} << 53;

enum class slicing_mode : std::uint8_t {
  time_bins,      ///< `number` bins of equal duration.
  count_bins,     ///< `number` bins of equally many events.
  voxel_bins,     ///< The times between `number` bin centres.
  doubling_bins,  ///< `number` bins, each as long as all before it.
  whole_span,
  time_window,   ///< Windows of `window_us`, one after another.
  count,         ///< Windows of `number` events, one after another.
  time_list,     ///< From each listed time to the next.
  time_before,   ///< The `window_us` before each listed time.
  count_before,  ///< The `number` events before each listed time.
  listed,        ///< The list has a start and an end for each window.
};

/// A slice's edges are *keys*: times, or *ranks*. An event's rank is its index once all are in
/// order of time, with ties left as they came.
enum class slice_axis : std::uint8_t { time, rank };

struct slice_rule {
  slicing_mode mode = slicing_mode::time_bins;
  events::convention convention = events::convention::densefold;
  std::int64_t number = 0;
  double window_us = 0;
  double overlap = 0;
  std::int64_t start_us = no_time;
  std::int64_t end_us = no_time;
  bool keeps_partial = true;
  bool includes_end = false;  ///< Whether a window takes the events at its very end, as RVT's do.

  DENSEFOLD_HOST_DEVICE constexpr slice_axis axis() const {
    const bool by_count = mode == slicing_mode::count || mode == slicing_mode::count_bins;
    return by_count ? slice_axis::rank : slice_axis::time;
  }
  DENSEFOLD_HOST_DEVICE constexpr bool has_start() const { return start_us != no_time; }
  DENSEFOLD_HOST_DEVICE constexpr bool has_end() const { return end_us != no_time; }

  /// Whether the caller has placed each window. They may then overlap, and be in any order.
  DENSEFOLD_HOST_DEVICE constexpr bool is_listed() const {
    return mode >= slicing_mode::time_before;
  }
  /// Whether even the first slice depends on where the events end.
  DENSEFOLD_HOST_DEVICE constexpr bool divides_whole() const {
    return mode <= slicing_mode::whole_span;
  }
  /// Whether the edges depend on nothing in the events.
  DENSEFOLD_HOST_DEVICE constexpr bool is_fixed() const {
    return is_listed() || (has_start() && has_end());
  }
  /// Whether the edges depend on the first or the latest time.
  DENSEFOLD_HOST_DEVICE constexpr bool needs_times() const {
    return axis() == slice_axis::time && !is_fixed();
  }
  /// Whether the number of slices does too.
  DENSEFOLD_HOST_DEVICE constexpr bool needs_survey() const {
    return mode == slicing_mode::time_window && !is_fixed();
  }
  /// Whether the last window also takes the events at its very end, as SpikingJelly's does. A
  /// window is then complete only once there is a time after its end.
  DENSEFOLD_HOST_DEVICE constexpr bool stretches_last_window() const {
    return convention == events::convention::spikingjelly && mode == slicing_mode::time_window;
  }
};

/// The times that a rule lists.
struct time_list {
  const std::int64_t* values = nullptr;
  std::uint64_t size = 0;
};

/// The number and the span of some events.
struct event_summary {
  std::uint64_t count = 0;
  std::int64_t first_us = no_time;  ///< The earliest repaired time.
  std::int64_t latest_us = no_time;

  /// The most that a stream can come to.
  static constexpr event_summary endless_from(std::int64_t first_us) {
    return {max_time_us, first_us, max_time_us};
  }

  DENSEFOLD_HOST_DEVICE constexpr bool has_times() const { return first_us != no_time; }
};

enum class slice_pattern : std::uint8_t {
  even_parts,      ///< Slice k begins at origin + ceil(k length / parts), exactly.
  whole_steps,     ///< Slice k is origin + [k length, (k + 1) length).
  voxel_steps,     ///< The times between a voxel grid's bin centres, length / parts apart.
  doubling_parts,  ///< Slice k ends at origin + ceil(length / 2^(parts - 1 - k)).
  rvt_even_parts,  ///< These two have the edges that RVT's float32 arithmetic gives them.
  rvt_doubling_parts,
  sliding,        ///< Slice k is origin + [k stride, k stride + width). Whole numbers are exact.
  tonic_sliding,  ///< Adds the origin in float64, which at Unix times rounds edges to 0.25 µs.
  event_runs,     ///< Slice k is `length` events from rank trunc(k stride).
  listed_ends,    ///< From the listed time before, but not before `origin`, to time k.
  trailing,       ///< The `length` before listed time k.
  listed,
};

struct slice_grid {
  slice_pattern pattern = slice_pattern::even_parts;
  std::int64_t origin = 0;
  std::int64_t length = 0;
  std::int64_t parts = 1;
  double stride = 1;
  double width = 1;
  const std::int64_t* list = nullptr;
  std::uint64_t size = 1;
  std::int64_t limit = INT64_MAX;  ///< No slice goes past this.
  bool ends_at_limit = false;      ///< The last slice is stretched to `limit`.

  DENSEFOLD_HOST_DEVICE slice operator[](std::uint64_t k) const {
    slice result = unlimited(static_cast<std::int64_t>(k));
    result.begin = portable::min(result.begin, limit);
    result.end = portable::min(result.end, limit);
    if (!ends_at_limit || k + 1 < size) return result;
    // Rounding must not put the nominal end of a window before its last event.
    if (pattern == slice_pattern::sliding) return {result.begin, limit, limit - 1};
    result.end = limit;
    return result;
  }

  DENSEFOLD_HOST_DEVICE slice unlimited(std::int64_t k) const {
    switch (pattern) {
      case slice_pattern::even_parts: return even_part(k);
      case slice_pattern::whole_steps: return {origin + k * length, origin + (k + 1) * length};
      case slice_pattern::voxel_steps: return voxel_step(k);
      case slice_pattern::doubling_parts: return {doubling_edge(k), doubling_edge(k + 1)};
      case slice_pattern::rvt_even_parts:
      case slice_pattern::rvt_doubling_parts: return {rvt_edge(k), rvt_edge(k + 1)};
      case slice_pattern::sliding:
      case slice_pattern::tonic_sliding: return sliding_window(k);
      case slice_pattern::event_runs: {
        const auto begin = static_cast<std::int64_t>(static_cast<double>(k) * stride);
        return {begin, begin + length};
      }
      case slice_pattern::listed_ends: {
        const std::int64_t begin = k == 0 ? origin : portable::max(origin, list[k - 1]);
        return {portable::min(begin, list[k]), list[k], list[k]};
      }
      case slice_pattern::trailing: return {list[k] - length, list[k]};
      case slice_pattern::listed: break;
    }
    return {list[2 * k], list[2 * k + 1]};
  }

  DENSEFOLD_HOST_DEVICE bool has_whole_edges() const {
    return stride == floor(stride) && width == floor(width);
  }

 private:
  struct quotient {
    std::int64_t whole;
    std::int64_t remainder;

    DENSEFOLD_HOST_DEVICE std::int64_t rounded_up() const { return whole + int{remainder > 0}; }
  };

  /// k length / parts, where the product may not fit 64 bits.
  DENSEFOLD_HOST_DEVICE quotient share(std::int64_t k) const {
    __extension__ const auto product = static_cast<unsigned __int128>(k) * length;
    if (product >> 63 == 0) return {k * length / parts, k * length % parts};
    const auto whole = static_cast<std::uint64_t>(product / parts);
    return {static_cast<std::int64_t>(whole),
            static_cast<std::int64_t>(static_cast<std::uint64_t>(product) - whole * parts)};
  }

  DENSEFOLD_HOST_DEVICE slice even_part(std::int64_t k) const {
    // With no length, everything belongs to the first part.
    if (length == 0) return {origin + (k > 0 ? 1 : 0), origin + 1, origin};
    const quotient end = share(k + 1);
    return {origin + share(k).rounded_up(), origin + end.rounded_up(), origin + end.whole,
            static_cast<double>(end.remainder) / static_cast<double>(parts)};
  }

  DENSEFOLD_HOST_DEVICE slice voxel_step(std::int64_t k) const {
    if (parts == 0) return {origin, origin + length};
    const quotient centre = share(k);
    const std::int64_t end = k < parts ? share(k + 1).rounded_up() : length + 1;
    return {origin + centre.rounded_up(), origin + end,
            centre.remainder > 0 ? parts - centre.remainder : 0};
  }

  /// There are at most 62 parts.
  DENSEFOLD_HOST_DEVICE std::int64_t doubling_edge(std::int64_t k) const {
    return origin + (k == 0 ? 0 : ((length - 1) >> (parts - k)) + 1);
  }

  DENSEFOLD_HOST_DEVICE std::int64_t rvt_edge(std::int64_t k) const {
    const auto position_of = [&](std::int64_t offset) {
      const float part = static_cast<float>(offset) / static_cast<float>(length);
      if (pattern == slice_pattern::rvt_even_parts) return part * static_cast<float>(parts);
      const auto rounded_log = [](double value) { return static_cast<float>(log(value)); };
      const float bounded = fminf(fmaxf(part, 1e-6F), static_cast<float>(1 - 1e-6));
      return static_cast<float>(parts) - rounded_log(bounded) / rounded_log(0.5);
    };
    return origin + first_not<std::int64_t>(0, k == 0 ? 0 : length + 1, [&](std::int64_t offset) {
             return position_of(offset) < static_cast<double>(k);
           });
  }

  DENSEFOLD_HOST_DEVICE slice sliding_window(std::int64_t k) const {
    if (has_whole_edges()) {
      const std::int64_t begin = origin + k * static_cast<std::int64_t>(stride);
      const std::int64_t end = begin + static_cast<std::int64_t>(width);
      return {begin, end, end};
    }
    const bool rounds_with_origin = pattern == slice_pattern::tonic_sliding;
    const double added = rounds_with_origin ? static_cast<double>(origin) : 0;
    const std::int64_t base = rounds_with_origin ? 0 : origin;
    const auto begin_of = [&](std::int64_t i) { return static_cast<double>(i) * stride + added; };
    // Windows that abut share one rounded edge, so that no event falls between them.
    const double end = stride == width ? begin_of(k + 1) : begin_of(k) + width;
    return {base + static_cast<std::int64_t>(ceil(begin_of(k))),
            base + static_cast<std::int64_t>(ceil(end)),
            base + static_cast<std::int64_t>(floor(end)), end - floor(end)};
  }
};

/// `estimate` as a number of slices: at least 1, and safe to convert.
DENSEFOLD_HOST_DEVICE inline std::uint64_t to_slice_count(double estimate) {
  return static_cast<std::uint64_t>(fmin(fmax(estimate, 1.0), 0x1p63));
}

/// The most slices of a grid that a sweep has open at once.
inline std::uint64_t max_open_slices(const slice_grid& grid, accumulator kind) {
  if (kind != accumulator::count) return 1;
  // tonic's bins of a few events can have a stride of 0, and rounded edges can overlap.
  if (!(grid.stride > 0)) return grid.size;
  return to_slice_count(std::ceil(grid.width / grid.stride) + (grid.has_whole_edges() ? 0 : 2));
}

/// Makes the grid for one rule and one set of events. Use it through `plan_slices`.
class slice_planner {
 public:
  DENSEFOLD_HOST_DEVICE slice_planner(const slice_rule& rule, const event_summary& events)
      : rule_(rule), count_(static_cast<std::int64_t>(events.count)) {
    const bool has_times = events.has_times();
    const std::int64_t first = has_times ? events.first_us : rule.has_end() ? rule.end_us : 0;
    start_ = rule.has_start() ? rule.start_us
             : rule.has_end() ? portable::min(first, rule.end_us)
                              : first;
    end_ = rule.has_end() ? rule.end_us
           : has_times    ? portable::max(events.latest_us, start_)
                          : start_;
  }

  DENSEFOLD_HOST_DEVICE slice_grid plan(time_list times) const {
    using enum slice_pattern;
    if (slice_grid grid; rule_.convention == events::convention::tonic && plan_as_tonic(grid)) {
      return grid;
    }
    if (slice_grid grid;
        rule_.convention == events::convention::spikingjelly && plan_as_spikingjelly(grid)) {
      return grid;
    }
    const bool is_rvt = rule_.convention == events::convention::rvt;
    switch (rule_.mode) {
      case slicing_mode::time_bins:
        return is_rvt ? all_of_span(rvt_even_parts, rule_.number) : bins(start_, span(), end_ + 1);
      case slicing_mode::count_bins: return bins(0, count_, count_);
      case slicing_mode::voxel_bins: return all_of_span(voxel_steps, rule_.number - 1);
      case slicing_mode::doubling_bins:
        return all_of_span(is_rvt ? rvt_doubling_parts : doubling_parts, rule_.number);
      case slicing_mode::whole_span: return all_of_span(even_parts, 1);
      case slicing_mode::time_window: {
        slice_grid grid = windows(sliding, rule_.window_us - rule_.overlap, rule_.window_us);
        grid.size = count_windows(grid, rule_.has_end() ? end_ : end_ + 1);
        if (rule_.has_end()) grid.limit = end_;
        return grid;
      }
      case slicing_mode::count: {
        slice_grid grid = runs(static_cast<double>(rule_.number) - rule_.overlap, rule_.number);
        grid.size = count_windows(grid, count_);
        return grid;
      }
      case slicing_mode::time_list:
        return {.pattern = listed_ends, .origin = start_, .list = times.values, .size = times.size};
      case slicing_mode::time_before:
      case slicing_mode::count_before:
        return {.pattern = trailing,
                .length = static_cast<std::int64_t>(rule_.window_us),
                .list = times.values,
                .size = times.size};
      case slicing_mode::listed: break;
    }
    return {.pattern = listed, .list = times.values, .size = times.size / 2};
  }

 private:
  DENSEFOLD_HOST_DEVICE std::int64_t span() const { return end_ - start_; }
  DENSEFOLD_HOST_DEVICE std::uint64_t num_bins() const { return rule_.number; }

  DENSEFOLD_HOST_DEVICE slice_grid all_of_span(slice_pattern pattern, std::int64_t parts) const {
    return {.pattern = pattern,
            .origin = start_,
            .length = portable::max(span(), std::int64_t{1}),
            .parts = parts,
            .size = num_bins(),
            .limit = end_ + 1,
            .ends_at_limit = true};
  }

  /// Bins that together cover [origin, origin + length], and end at `limit`.
  DENSEFOLD_HOST_DEVICE slice_grid bins(std::int64_t origin, std::int64_t length,
                                        std::int64_t limit) const {
    slice_grid grid{.origin = origin,
                    .length = length,
                    .parts = rule_.number,
                    .size = num_bins(),
                    .limit = limit,
                    .ends_at_limit = true};
    if (rule_.overlap == 0 || length == 0 || rule_.number == 1) return grid;
    grid.pattern = slice_pattern::sliding;
    grid.width = static_cast<double>(length) /
                 (1 + static_cast<double>(rule_.number - 1) * (1 - rule_.overlap));
    grid.stride = grid.width * (1 - rule_.overlap);
    return grid;
  }

  DENSEFOLD_HOST_DEVICE slice_grid windows(slice_pattern pattern, double stride,
                                           double width) const {
    return {.pattern = pattern, .origin = start_, .stride = stride, .width = width};
  }

  DENSEFOLD_HOST_DEVICE slice_grid runs(double stride, std::int64_t length) const {
    return {.pattern = slice_pattern::event_runs,
            .length = length,
            .stride = stride,
            .width = static_cast<double>(length),
            .limit = count_};
  }

  /// How many of the grid's windows it takes to cover all before `limit`, or how many fit whole.
  DENSEFOLD_HOST_DEVICE std::uint64_t count_windows(const slice_grid& grid,
                                                    std::int64_t limit) const {
    constexpr std::uint64_t max_exact_count = std::uint64_t{1} << 40;
    const std::uint64_t bound =
        to_slice_count((static_cast<double>(limit - grid.unlimited(0).end) + 2) / grid.stride + 3);
    if (bound >= max_exact_count) return bound;
    // Searching the edges, rather than dividing, means that rounding cannot lose an event.
    return first_not<std::int64_t>(1, static_cast<std::int64_t>(bound), [&](std::int64_t k) {
      const slice window = grid.unlimited(k);
      if (!rule_.keeps_partial) return window.end <= limit;
      return window.begin < limit && grid.unlimited(k - 1).end < limit;
    });
  }

  /// One window, and another for each stride that `length` leaves beyond it.
  DENSEFOLD_HOST_DEVICE std::uint64_t count_strides(const slice_grid& grid, double length) const {
    double strides = (length - grid.width) / grid.stride;
    // A width of length / 20 must give 20 windows, however that division was rounded.
    if (!grid.has_whole_edges() &&
        fabs(strides - round(strides)) <= 0x1p-50 * length / grid.stride) {
      strides = round(strides);
    }
    return to_slice_count((rule_.keeps_partial ? ceil(strides) : floor(strides)) + 1);
  }

  /// tonic's slices, with the quirks that ordinary data meets. Returns false where a defect of
  /// tonic's would leave them all empty; densefold's slices are then used.
  DENSEFOLD_HOST_DEVICE bool plan_as_tonic(slice_grid& grid) const {
    const double overlap = rule_.overlap;
    switch (rule_.mode) {
      case slicing_mode::time_window:
        grid = windows(slice_pattern::tonic_sliding, rule_.window_us - overlap, rule_.window_us);
        grid.size = count_strides(grid, static_cast<double>(span()));
        return true;
      case slicing_mode::count:
        grid =
            runs(static_cast<double>(rule_.number) - overlap, portable::min(rule_.number, count_));
        grid.size = count_strides(grid, static_cast<double>(count_));
        return true;
      case slicing_mode::time_bins: {
        const std::int64_t share = span() / rule_.number;
        const double width = static_cast<double>(share) * (1 + overlap);
        grid = windows(slice_pattern::tonic_sliding, width * (1 - overlap), width);
        grid.size = num_bins();
        if (rule_.has_end()) grid.limit = end_ + 1;
        return share != 0;
      }
      case slicing_mode::count_bins: {
        const std::int64_t share = count_ / rule_.number;
        const double width = trunc(static_cast<double>(share) * (1 + overlap));
        grid = runs(trunc(width * (1 - overlap)), static_cast<std::int64_t>(width));
        grid.size = num_bins();
        return share != 0;
      }
      case slicing_mode::voxel_bins:
        grid = all_of_span(slice_pattern::voxel_steps, rule_.number);
        grid.limit = INT64_MAX;
        grid.ends_at_limit = false;
        return true;
      default: return false;
    }
  }

  /// SpikingJelly's frames have one whole length, and the last also takes all that remains. Returns
  /// false for a mode that it does not have.
  DENSEFOLD_HOST_DEVICE bool plan_as_spikingjelly(slice_grid& grid) const {
    const bool by_count = rule_.mode == slicing_mode::count_bins;
    grid = {.pattern = slice_pattern::whole_steps,
            .origin = by_count ? 0 : start_,
            .size = num_bins(),
            .limit = by_count ? count_ : end_ + 1,
            .ends_at_limit = true};
    if (rule_.mode != slicing_mode::time_window) {
      if (!by_count && rule_.mode != slicing_mode::time_bins) return false;
      grid.length = (by_count ? count_ : span()) / rule_.number;
      return true;
    }
    grid.length = static_cast<std::int64_t>(rule_.window_us);
    grid.size = span() == 0 ? 1 : (span() - 1) / grid.length + 1;
    // A partial window keeps its nominal end, unless the caller has set one.
    grid.ends_at_limit = rule_.has_end() || (span() > 0 && span() % grid.length == 0);
    if (!grid.ends_at_limit) grid.limit = INT64_MAX;
    return true;
  }

  const slice_rule& rule_;
  std::int64_t count_;
  std::int64_t start_ = 0;  ///< The rule's start and end, or else those of the events.
  std::int64_t end_ = 0;
};

/// Costs the same however many slices there are. A size of 2^40 or more is only an estimate.
DENSEFOLD_HOST_DEVICE inline slice_grid plan_slices(const slice_rule& rule,
                                                    const event_summary& events,
                                                    time_list times = {}) {
  return slice_planner(rule, events).plan(times);
}

}  // namespace densefold::detail
