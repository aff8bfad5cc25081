#include "events/plan/slicing.hpp"
#include <algorithm>
#include <cmath>

#include "base/errors.hpp"
#include "dispatch/operations/event_math.hpp"

namespace densefold::detail {
namespace {

constexpr auto max_length = static_cast<double>(max_window_length);
constexpr std::uint64_t max_exact_count = std::uint64_t{1} << 40;

/// What is to be sliced: the caller's start and end, or else the stream's.
struct stream_extent {
  std::int64_t start_us = 0;
  std::int64_t end_us = 0;
  std::int64_t count = 0;

  std::int64_t span_us() const { return end_us - start_us; }
};

void validate_span(std::string_view call, const slicing& rule) {
  if (!rule.start_us && !rule.end_us) return;
  if (rule.axis() == slice_axis::index) {
    fail<argument_error>(during(call), option("start_us"), " and ", option("end_us"),
                         " apply only when slicing by time");
  }
  for (const std::int64_t time : {rule.start_us.value_or(0), rule.end_us.value_or(0)}) {
    validate_time(call, "the start or end", time);
  }
  if (rule.start_us && rule.end_us && *rule.end_us < *rule.start_us) {
    fail<argument_error>(during(call), option("end_us"), " (", value_of("end_us", *rule.end_us),
                         ") is before ", option("start_us"), " (",
                         value_of("start_us", *rule.start_us), ")");
  }
}

void validate_window(std::string_view call, const char* name, double length, const slicing& rule) {
  const double overlap = rule.overlap;
  if (!(length > 0 && length <= max_length)) {
    fail<argument_error>(during(call), setting(name, length),
                         "; expected above 0 and at most 2^53");
  }
  if (!(overlap < length && overlap >= -max_length)) {
    fail<argument_error>(during(call), setting("overlap", overlap), "; expected less than ",
                         option(name), " (", value_of(name, length), ")");
  }
  if (overlap != 0 && std::abs(overlap) < 1 && length >= 1 &&
      rule.convention != events::convention::tonic) {
    fail<argument_error>(during(call), setting("overlap", overlap), "; with ", option(name),
                         " it is no fraction, but has the same unit");
  }
}

void validate_times(std::string_view call, const slicing& rule) {
  if (rule.end_us || rule.overlap != 0) {
    fail<argument_error>(during(call), option("end_us"), " and ", option("overlap"),
                         " do not apply with ", option("times_us"));
  }
  const std::span times = rule.times_us;
  if (const auto fall = std::ranges::is_sorted_until(times); fall != times.end()) {
    fail<argument_error>(during(call), option("times_us"), " falls from ", fall[-1], " to ", *fall,
                         " at index ", fall - times.begin());
  }
  validate_time(call, "one of the times", times.front());
  validate_time(call, "one of the times", times.back());
}

/// How many of `windows` it takes to cover all before `limit`, or how many fit whole.
template <class Pattern>
std::uint64_t count_windows(const Pattern& windows, std::int64_t limit, bool keep_partial) {
  const auto is_wanted = [&](std::uint64_t k) {
    const slice window = windows[static_cast<std::int64_t>(k)];
    if (!keep_partial) return window.end <= limit;
    return window.begin < limit && windows[static_cast<std::int64_t>(k) - 1].end < limit;
  };
  // Searching the edges themselves, rather than dividing, means that rounding cannot lose an event.
  const std::uint64_t bound =
      to_slice_count((static_cast<double>(limit - windows[0].end) + 2) / windows.stride + 3);
  if (bound >= max_exact_count) return bound;
  std::uint64_t size = 1;
  std::uint64_t too_many = bound + 1;
  while (size + 1 < too_many) {
    const std::uint64_t middle = size + (too_many - size) / 2;
    (is_wanted(middle - 1) ? size : too_many) = middle;
  }
  return size;
}

/// Bins that together cover [origin, origin + length], and end at `limit`.
slice_grid plan_bins(const slicing& rule, std::int64_t origin, std::int64_t length,
                     std::int64_t limit) {
  const auto bins = static_cast<std::uint64_t>(rule.number);
  if (rule.overlap == 0 || length == 0 || bins == 1) {
    return {even_parts{origin, length, rule.number}, bins, limit, true};
  }
  const double width =
      static_cast<double>(length) / (1 + static_cast<double>(bins - 1) * (1 - rule.overlap));
  return {sliding_windows{origin, width * (1 - rule.overlap), width}, bins, limit, true};
}

stream_extent extent_of(const slicing& rule, const stream_summary& events) {
  const std::int64_t first = events.times ? events.times->begin : rule.end_us.value_or(0);
  const std::int64_t start = rule.start_us.value_or(std::min(first, rule.end_us.value_or(first)));
  const std::int64_t latest = events.times ? std::max(events.times->end - 1, start) : start;
  return {start, rule.end_us.value_or(latest), static_cast<std::int64_t>(events.count)};
}

/// One window, and another for each stride that `length` leaves beyond it.
std::uint64_t count_strides(double length, double width, double stride, bool keep_partial) {
  double strides = (length - width) / stride;
  // A width of length / 20 must give 20 windows, however that division was rounded.
  const bool is_exact = width == std::floor(width) && stride == std::floor(stride);
  if (!is_exact && std::abs(strides - std::round(strides)) <= 0x1p-50 * length / stride) {
    strides = std::round(strides);
  }
  return to_slice_count((keep_partial ? std::ceil(strides) : std::floor(strides)) + 1);
}

/// tonic's slices, with the quirks that ordinary data meets. Returns nothing where a defect of
/// tonic's would leave them all empty; densefold's slices are then used.
std::optional<slice_grid> plan_tonic_slices(const slicing& rule, const stream_extent& stream) {
  const auto bins = static_cast<std::uint64_t>(rule.number);
  switch (rule.mode) {
    case slicing_mode::time_window: {
      const double stride = rule.window_us - rule.overlap;
      return slice_grid{sliding_windows{stream.start_us, stride, rule.window_us, true},
                        count_strides(static_cast<double>(stream.span_us()), rule.window_us, stride,
                                      rule.keeps_partial())};
    }
    case slicing_mode::time_bins: {
      const std::int64_t share = stream.span_us() / rule.number;
      if (share == 0) return std::nullopt;
      const double width = static_cast<double>(share) * (1 + rule.overlap);
      return slice_grid{sliding_windows{stream.start_us, width * (1 - rule.overlap), width, true},
                        bins, rule.end_us ? stream.end_us + 1 : INT64_MAX};
    }
    case slicing_mode::count: {
      const std::int64_t width = std::min(rule.number, stream.count);
      const double stride = static_cast<double>(rule.number) - rule.overlap;
      return slice_grid{event_runs{stride, width},
                        count_strides(static_cast<double>(stream.count), static_cast<double>(width),
                                      stride, rule.keeps_partial()),
                        stream.count};
    }
    case slicing_mode::count_bins: {
      const std::int64_t share = stream.count / rule.number;
      if (share == 0) return std::nullopt;
      const double width = std::trunc(static_cast<double>(share) * (1 + rule.overlap));
      return slice_grid{
          event_runs{std::trunc(width * (1 - rule.overlap)), static_cast<std::int64_t>(width)},
          bins, stream.count};
    }
    case slicing_mode::voxel_bins: break;
    default: return std::nullopt;
  }
  const voxel_steps steps{stream.start_us, std::max<std::int64_t>(stream.span_us(), 1),
                          rule.number};
  return slice_grid{steps, bins};
}

void validate_listed(std::string_view call, const slicing& rule, bool has_step) {
  if (rule.list.empty() && rule.times_us.empty()) {
    fail<argument_error>(during(call), "the list of windows, or of their ends, is empty");
  }
  if (has_step || rule.start_us || rule.end_us) {
    fail<argument_error>(during(call), "windows that are listed take no ", option("start_us"),
                         " or ", option("end_us"), ", and no step between them");
  }
  for (const interval& window : rule.list) {
    validate_time(call, "a window's start", window.begin);
    validate_time(call, "a window's end", window.end);
    if (window.end < window.begin) {
      fail<argument_error>(during(call), "window ", &window - rule.list.data(), " ends at ",
                           window.end, " us, before its start at ", window.begin);
    }
  }
  for (const std::int64_t end : rule.times_us) {
    validate_time(call, "a window's end", end);
    validate_time(call, "a window's start", end - static_cast<std::int64_t>(rule.window_us));
  }
}

}  // namespace

void validate_range(std::string_view call, std::string_view name, std::int64_t value,
                    std::int64_t least, std::int64_t greatest, std::string_view owner) {
  if (value >= least && value <= greatest) return;
  fail<argument_error>(during(call), owner, setting(name, value), "; expected at ",
                       value < least ? "least " : "most ", value < least ? least : greatest);
}

void validate_time(std::string_view call, const char* name, std::int64_t time_us) {
  if (is_valid_time(time_us)) return;
  fail<argument_error>(during(call), name, ", ", time_us, " us, is not within ±2^61");
}

void validate(std::string_view call, const slicing& rule) {
  validate_span(call, rule);
  if (rule.mode == slicing_mode::time_list) return validate_times(call, rule);
  if (rule.mode == slicing_mode::time_window) {
    return validate_window(call, "window_us", rule.window_us, rule);
  }
  if (rule.mode == slicing_mode::count) {
    return validate_window(call, "count", static_cast<double>(rule.number), rule);
  }
  if (!(rule.overlap > -1 && rule.overlap < 1)) {
    fail<argument_error>(during(call), setting("overlap", rule.overlap), "; with ",
                         option(rule.mode == slicing_mode::count_bins ? "count_bins" : "bins"),
                         " it is a fraction, between -1 and 1");
  }
}

std::optional<slicing> slicing::of_windows(std::string_view call, const events::windowing& wanted,
                                           const slicing& span) {
  const int given =
      int{wanted.list.has_value()} + int{wanted.duration_us != 0} + int{wanted.count != 0};
  if (given == 0 && !wanted.ends_us && wanted.step == 0) return std::nullopt;
  if (given != 1 || (wanted.list && wanted.ends_us)) {
    fail<argument_error>(during(call), "windows need a list alone, or one of ",
                         option("duration_us"), " and ", option("count"));
  }
  validate_range(call, "duration_us", wanted.duration_us, 0, max_window_length, "the windows' ");
  validate_range(call, "count", wanted.count, 0, max_window_length, "the windows' ");
  validate_range(call, "step", wanted.step, 0, max_window_length, "the windows' ");
  const bool by_count = wanted.count != 0;
  slicing rule{.mode = by_count ? slicing_mode::count : slicing_mode::time_window,
               .number = wanted.count,
               .window_us = static_cast<double>(wanted.duration_us),
               .start_us = span.start_us,
               .end_us = span.end_us,
               .includes_end = span.convention == events::convention::rvt};
  if (wanted.list) {
    rule.mode = slicing_mode::listed;
    rule.list = *wanted.list;
  } else if (wanted.ends_us) {
    rule.mode = by_count ? slicing_mode::count_before : slicing_mode::time_before;
    rule.times_us = *wanted.ends_us;
  } else if (wanted.step != 0) {
    rule.overlap = static_cast<double>(wanted.duration_us + wanted.count - wanted.step);
  }
  rule.is_listed() ? validate_listed(call, rule, wanted.step != 0) : validate(call, rule);
  return rule;
}

interval slicing::asked_times() const {
  if (mode == slicing_mode::listed) {
    return {std::ranges::min(list, {}, &interval::begin).begin,
            std::ranges::max(list, {}, &interval::end).end};
  }
  const std::int64_t begin = start_us.value_or(INT64_MIN);
  if (times_us.empty()) return {begin, end_us.value_or(INT64_MAX)};
  const auto [first, last] = std::ranges::minmax(times_us);
  return {mode == slicing_mode::time_before ? first - static_cast<std::int64_t>(window_us) : begin,
          last};
}

interval slicing::needed_times() const {
  const interval asked = asked_times();
  if (asked.end == INT64_MAX) return asked;
  // Bins include their end, and tonic's last window may reach past it.
  const double excess = convention == events::convention::tonic ? window_us + std::abs(overlap) : 0;
  return {asked.begin, asked.end + 1 + static_cast<std::int64_t>(std::ceil(excess))};
}

std::uint64_t to_slice_count(double estimate) {
  return static_cast<std::uint64_t>(std::clamp(estimate, 1.0, 0x1p63));
}

slice_grid plan_slices(const slicing& rule, const stream_summary& events) {
  const stream_extent stream = extent_of(rule, events);
  if (rule.convention == events::convention::tonic) {
    if (const std::optional<slice_grid> grid = plan_tonic_slices(rule, stream)) return *grid;
  }
  const std::int64_t past_end = stream.end_us + 1;
  const std::int64_t length = std::max<std::int64_t>(stream.span_us(), 1);
  const auto all_of_span = [&](auto pattern) {
    return slice_grid{pattern, static_cast<std::uint64_t>(rule.number), past_end, true};
  };
  const bool is_rvt = rule.convention == events::convention::rvt;
  switch (rule.mode) {
    case slicing_mode::time_bins:
      return is_rvt ? all_of_span(rvt_parts{stream.start_us, length, rule.number, false})
                    : plan_bins(rule, stream.start_us, stream.span_us(), past_end);
    case slicing_mode::doubling_bins:
      return is_rvt ? all_of_span(rvt_parts{stream.start_us, length, rule.number, true})
                    : all_of_span(doubling_parts{stream.start_us, length, rule.number});
    case slicing_mode::whole_span: return all_of_span(even_parts{stream.start_us, length, 1});
    case slicing_mode::time_list:
      return {listed_ends{stream.start_us, rule.times_us}, rule.times_us.size()};
    case slicing_mode::time_before:
    case slicing_mode::count_before:
      return {trailing_windows{rule.times_us, static_cast<std::int64_t>(rule.window_us)},
              rule.times_us.size()};
    case slicing_mode::listed: return {listed_windows{rule.list}, rule.list.size()};
    case slicing_mode::count_bins: return plan_bins(rule, 0, stream.count, stream.count);
    case slicing_mode::time_window: {
      const sliding_windows windows{stream.start_us, rule.window_us - rule.overlap, rule.window_us};
      const std::int64_t limit = rule.end_us ? stream.end_us : past_end;
      return {windows, count_windows(windows, limit, rule.keeps_partial()),
              rule.end_us ? limit : INT64_MAX};
    }
    case slicing_mode::count: {
      const event_runs runs{static_cast<double>(rule.number) - rule.overlap, rule.number};
      return {runs, count_windows(runs, stream.count, rule.keeps_partial()), stream.count};
    }
    case slicing_mode::voxel_bins: break;
  }
  return all_of_span(voxel_steps{stream.start_us, length, rule.number - 1});
}

}  // namespace densefold::detail
