#include "cli/flags/windows.hpp"

#include <cmath>

#include "base/errors.hpp"
#include "cli/flags/output.hpp"
#include "cli/flags/values.hpp"
#include "densefold/io/array.hpp"
#include "events/representations/descriptor.hpp"

namespace densefold::cli {
namespace {

using detail::fail;

std::int64_t as_whole(std::string_view flag_name, double amount) {
  if (amount == std::trunc(amount) && std::abs(amount) < 0x1p61) return std::llround(amount);
  fail<argument_error>(flag_name, " is ", amount, "; here it must be whole microseconds or events");
}

}  // namespace

flag_group window_flags::flags() {
  return {"Windows",
          {{"--window", "DURATION", "Windows of this duration, as in 50ms",
            [this](auto text) { window_us_ = parse_length_us(text); }},
           {"--count", "N", "Windows of N events",
            [this](auto text) { count_ = parse_integer(text, 1, std::int64_t{1} << 53); }},
           {"--overlap", "AMOUNT",
            "Shared with the next: a duration with --window, events with --count, else a fraction",
            [this](auto text) { overlap_ = text; }},
           {"--ends", "PATH", "A table of the microseconds at which those windows end",
            [this](auto text) { ends_us_ = io::read_window_ends(guarded_input(text)); }},
           {"--windows", "PATH", "A table with a row of start,end in microseconds for each window",
            [this](auto text) { list_ = io::read_windows(guarded_input(text)); }}}};
}

flag_group window_flags::flags_with_pattern(std::string& pattern) {
  flag_group group = flags();
  for (flag& each : group.flags) {
    if (each.value_name != "PATH") continue;
    each.value_name = "PATTERN";
    each.set = [this, &pattern, is_ends = each.names == "--ends"](std::string_view text) {
      pattern = text;
      is_ends ? ends_us_.resize(1) : list_.resize(1);
    };
  }
  return group;
}

void window_flags::default_to(std::int64_t duration_us) {
  if (window_us_ == 0 && count_ == 0 && list_.empty()) window_us_ = duration_us;
}

/// Sets the representation's own slicing. Returns false if the flags need its `windows` instead.
bool window_flags::apply_as_slicing(events::representation& what) const {
  using detail::find_parameter;
  auto* window_us = find_parameter<double>(what, "window_us");
  if (window_us == nullptr) return false;
  auto* count = find_parameter<std::int64_t>(what, "count");
  auto* times_us = find_parameter<std::span<const std::int64_t>>(what, "times_us");
  const auto is_set = [&](std::string_view name) {
    const auto* value = find_parameter<std::int64_t>(what, name);
    return int{value != nullptr && *value != 0};
  };
  const int given = is_set("bins") + is_set("count_bins") + int{window_us_ != 0} + int{count_ != 0};
  if (times_us != nullptr && !is_each_a_tensor_ && given == 0 && list_.empty() &&
      !ends_us_.empty() && overlap() == 0) {
    *times_us = ends_us_;
    return true;
  }
  const bool needs_windows = are_listed() || is_each_a_tensor_;
  if (!needs_windows && given != 1) {
    fail<argument_error>("give exactly one of --bins, --window, --count",
                         times_us == nullptr ? ", --count-bins" : ", --ends", " and --windows");
  }
  if (needs_windows || (count_ != 0 && count == nullptr)) {
    const auto* keep_partial = find_parameter<std::optional<bool>>(what, "keep_partial");
    if (keep_partial == nullptr || !*keep_partial) return false;
    fail<argument_error>("--partial does not apply to these windows");
  }
  *window_us = window_us_;
  if (count != nullptr) *count = count_;
  if (auto* shared = find_parameter<double>(what, "overlap")) {
    *shared = overlap();
  } else if (overlap() != 0) {
    fail<argument_error>("--overlap does not apply: every volume remembers all earlier events");
  }
  return true;
}

void window_flags::apply_to(events::representation& what) const {
  if (!apply_as_slicing(what)) detail::shared_in(what).windows = as_windowing();
}

events::windowing window_flags::as_windowing() const {
  const std::int64_t duration_us = as_whole("--window", window_us_);
  const std::int64_t length = duration_us + count_;
  if (int{duration_us != 0} + int{count_ != 0} + int{!list_.empty()} > 1) {
    fail<argument_error>("give only one of --window, --count and --windows");
  }
  if (!ends_us_.empty() && length == 0) fail<argument_error>("--ends needs --window or --count");
  events::windowing windows{.duration_us = duration_us, .count = count_};
  if (!list_.empty()) windows.list = list_;
  if (!ends_us_.empty()) windows.ends_us = ends_us_;
  if (overlap() == 0) return windows;
  if (length == 0 || are_listed()) {
    fail<argument_error>("--overlap needs --window or --count, without --ends");
  }
  windows.step = length - as_whole("--overlap", overlap());
  if (windows.step < 1) fail<argument_error>("--overlap must be less than a window");
  return windows;
}

double window_flags::overlap() const {
  try {
    return window_us_ != 0 ? parse_duration_us(overlap_) : parse_number(overlap_);
  } catch (const argument_error& wrong) {
    fail<argument_error>("--overlap: ", wrong.what());
  }
}

}  // namespace densefold::cli
