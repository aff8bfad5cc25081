#include "events/plan/window_plan.hpp"

#include "base/errors.hpp"

namespace densefold::detail {
namespace {

void validate_listed(std::string_view call, const window_rule& wanted, std::int64_t step,
                     const slicing& span) {
  if (wanted.list.empty() && wanted.ends_us.empty()) {
    fail<argument_error>(during(call), "the list of windows, or of their ends, is empty");
  }
  if (step != 0 || span.start_us || span.end_us) {
    fail<argument_error>(during(call), "windows that are listed take no ", option("start_us"),
                         " or ", option("end_us"), ", and no step between them");
  }
  for (const interval& window : wanted.list) {
    validate_time(call, "a window's start", window.begin);
    validate_time(call, "a window's end", window.end);
    if (window.end < window.begin) {
      fail<argument_error>(during(call), "window ", &window - wanted.list.data(), " ends at ",
                           window.end, " us, before its start at ", window.begin);
    }
  }
  for (const std::int64_t end : wanted.ends_us) {
    validate_time(call, "a window's end", end);
    validate_time(call, "a window's start", end - wanted.duration_us);
  }
}

}  // namespace

window_rule window_rule::from(std::string_view call, const events::windowing& wanted,
                              const slicing& span) {
  const int given =
      int{wanted.list.has_value()} + int{wanted.duration_us != 0} + int{wanted.count != 0};
  if (given == 0 && !wanted.ends_us && wanted.step == 0) return {};
  if (given != 1 || (wanted.list && wanted.ends_us)) {
    fail<argument_error>(during(call), "windows need a list alone, or one of ",
                         option("duration_us"), " and count");
  }
  validate_range(call, "the windows' duration_us", wanted.duration_us, 0, max_window_length);
  validate_range(call, "the windows' count", wanted.count, 0, max_window_length);
  validate_range(call, "the windows' step", wanted.step, 0, max_window_length);
  window_rule rule{.duration_us = wanted.duration_us, .count = wanted.count};
  if (wanted.list) rule.list = *wanted.list;
  if (wanted.ends_us) rule.ends_us = *wanted.ends_us;
  rule.includes_end = span.convention == events::convention::rvt;
  if (wanted.list || wanted.ends_us) {
    validate_listed(call, rule, wanted.step, span);
    return rule;
  }
  const std::int64_t length = wanted.duration_us + wanted.count;
  rule.regular = {.mode = wanted.count != 0 ? slicing_mode::count : slicing_mode::time_window,
                  .number = wanted.count,
                  .window_us = static_cast<double>(wanted.duration_us),
                  .overlap = static_cast<double>(wanted.step != 0 ? length - wanted.step : 0),
                  .start_us = span.start_us,
                  .end_us = span.end_us};
  validate(call, *rule.regular);
  return rule;
}

window_plan::window_plan(const window_rule& rule, const stream_figures& events)
    : rule_(&rule), events_(events) {
  if (rule.regular) grid_ = plan_slices(*rule.regular, events);
}

std::uint64_t window_plan::size() const {
  if (rule_->regular) return grid_.size;
  return std::max<std::uint64_t>(rule_->list.size() + rule_->ends_us.size(), 1);
}

interval window_plan::times_of(std::uint64_t k) const {
  if (rule_->regular) return {grid_[k].begin, grid_[k].end};
  if (!rule_->list.empty()) return rule_->list[k];
  return {rule_->ends_us[k] - rule_->duration_us, rule_->ends_us[k]};
}

bool window_plan::is_complete(std::uint64_t k) const {
  if (!rule_->is_set() || !events_.times || k >= size()) return false;
  if (rule_->regular && rule_->count != 0) return grid_[k].end - grid_[k].begin == rule_->count;
  return times_of(k).end + (rule_->includes_end ? 1 : 0) < events_.times->end;
}

std::int64_t window_plan::order_of(std::uint64_t k) const { return times_of(k).begin; }

}  // namespace densefold::detail
