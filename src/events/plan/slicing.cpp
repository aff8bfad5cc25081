#include "events/plan/slicing.hpp"

#include <algorithm>
#include <cmath>

#include "base/errors.hpp"
#include "dispatch/operations/event_math.hpp"

namespace densefold::detail {
namespace {

constexpr auto max_length = static_cast<double>(max_window_length);

void validate_span(std::string_view call, const slicing& rule) {
  if (!rule.start_us && !rule.end_us) return;
  if (rule.rule().axis() == slice_axis::rank) {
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
  if (overlap < -max_length) {
    fail<argument_error>(during(call), setting("overlap", overlap), "; expected at least -2^53");
  }
  if (!(overlap < length)) {
    fail<argument_error>(during(call), setting("overlap", overlap), "; expected less than ",
                         option(name), " (", value_of(name, length), ")");
  }
  if (overlap != 0 && std::abs(overlap) < 1 && length >= 1 &&
      rule.convention != events::convention::tonic) {
    fail<argument_error>(during(call), setting("overlap", overlap), "; with ", option(name),
                         " it is no fraction, but has the same unit");
  }
}

/// SpikingJelly's frames have a whole length, follow one another, and keep every event.
void validate_for_spikingjelly(std::string_view call, const slicing& rule) {
  const auto refuse = [&](const message& what, const auto&... advice) {
    fail<argument_error>(during(call), what, ", which the convention spikingjelly does not have",
                         advice...);
  };
  if (rule.mode == slicing_mode::count) {
    refuse(compose(option("count"), " makes frames of a fixed number of events"), "; give ",
           option("count_bins"), ", ", option("bins"), " or ", option("window_us"));
  }
  if (rule.overlap != 0) refuse(setting("overlap", rule.overlap));
  if (rule.keep_partial == false) refuse(compose(option("keep_partial"), " drops the last frame"));
  if (rule.window_us != std::trunc(rule.window_us)) {
    refuse(setting("window_us", rule.window_us), "; give whole microseconds");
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

}  // namespace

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
  if (rule.convention == events::convention::spikingjelly) validate_for_spikingjelly(call, rule);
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
  rule.rule().is_listed() ? validate_listed(call, rule, wanted.step != 0) : validate(call, rule);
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

}  // namespace densefold::detail
