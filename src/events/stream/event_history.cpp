#include "events/stream/event_history.hpp"

#include <algorithm>
#include <utility>

#include "base/errors.hpp"
#include "base/tensor.hpp"
#include "events/plan/checks.hpp"

namespace densefold::detail {

event_history::event_history(context ctx, const events::representation& options, const recipe& what,
                             std::int64_t history_us)
    : ctx_(std::move(ctx)), what_(what), history_us_(history_us), request_(options) {
  validate_range(what.call, "history_us", history_us, 0, max_time_us);
  const slicing& outer = what.outer_slicing();
  if (outer.rule().divides_whole() || outer.mode == slicing_mode::listed) {
    fail<argument_error>(during(what.call), option("history_us"),
                         " needs windows of one length; give ", option("windows"), " with ",
                         option("duration_us"), " or ", option("count"));
  }
  if (what.windows || !carries_over(what.operation.accumulator)) {
    length_.count = outer.number;
    const auto whole_us = static_cast<std::int64_t>(outer.window_us);
    if (outer.number == 0) length_.duration_us = std::max<std::int64_t>(whole_us, 1);
  }
  ask_for_one_window();
}

void event_history::ask_for_one_window() {
  const auto set = [&]<class T>(std::string_view name, T value) {
    if (T* const parameter = find_parameter<T>(request_, name)) *parameter = value;
  };
  const std::span<const std::int64_t> end(&end_us_, 1);
  const auto shared = shared_in(request_);
  if (shared.windows.count == 0 && shared.windows.duration_us == 0) {
    set("window_us", 0.0);
    set("count", std::int64_t{0});
    set("overlap", 0.0);
    set("keep_partial", std::optional<bool>());
    if (!has_length()) set("times_us", end);
  }
  shared.windows = length_;
  if (has_length()) shared.windows.ends_us = end;
  shared.start_us = shared.end_us = std::nullopt;
  // The rules were applied as the events came.
  shared.rules = {.max_gap_us = events::no_limit};
  set("rectify_map", what_.rectify_map);
}

void event_history::reset() {
  event_rules rules = what_.operation.rules;
  rules.max_gap_us = events::no_limit;  // The stream checks this, against its ticks too.
  events_.begin(what_.operation.sensor, rules);
  oldest_us_ = reached_us_ = no_time;
  num_survivors_ = 0;
}

void event_history::append(const event_reader& events) {
  if (reached_us_ != no_time) {
    oldest_us_ = std::max(reached_us_ - history_us_, -max_time_us);
    events_.discard_before(first_rank_for(oldest_us_));
    if (!has_length()) forget_replaced_events();
  }
  if (events.count == 0) return;
  has_boolean_polarity_ = events.p.type == dtype::boolean;
  // The stream meets any fault in the events too, and reports it.
  events_.append(events, costs_);
  events_.sort(costs_);
  if (!events_.seen().fault) tick(events_.seen().events.latest_us);

  const std::uint64_t limit = ctx_.options().max_buffered_events;
  if (events_.end_rank() - events_.first_rank() > limit) {
    fail<limit_error>(during(what_.call), "the history must hold more than ", limit,
                      " events; lower ", option("history_us"), ", or raise ",
                      option("max_buffered_events"));
  }
}

void event_history::tick(std::int64_t now_us) { reached_us_ = std::max(reached_us_, now_us); }

void event_history::advance_to(std::int64_t now_us) {
  events_.seen().advance_to(now_us);
  tick(now_us);
}

/// The first event that a window which ends at `end_us` needs.
std::uint64_t event_history::first_rank_for(std::int64_t end_us) const {
  if (length_.duration_us != 0) return events_.count_before(end_us - length_.duration_us);
  if (length_.count == 0) return events_.count_before(what_.slicing.start_us.value_or(INT64_MIN));
  const std::uint64_t end = events_.count_before(end_us);
  return end - std::min<std::uint64_t>(length_.count, end - events_.first_rank());
}

/// Of the events before the oldest snapshot, keeps those that a cell would still hold. It waits
/// until they have doubled, so that the cost for each event is constant.
void event_history::forget_replaced_events() {
  const auto [width, height] = what_.operation.sensor;
  const std::uint64_t num_cells = std::uint64_t{2} * width * height;
  const std::uint64_t end = events_.count_before(oldest_us_);
  if (end - events_.first_rank() < std::max(2 * num_survivors_, num_cells / 8 + 1)) return;
  num_newer_.assign(num_cells, 0);
  const auto is_needed = [&, sensor = what_.operation.sensor, depth = what_.operation.depth](
                             std::int64_t x, std::int64_t y, std::int64_t p) {
    if (!is_inside(sensor, x, y)) return false;
    std::uint8_t& newer = num_newer_[2 * (y * sensor.width + x) + int{is_on(p)}];
    if (newer == depth) return false;
    ++newer;
    return true;
  };
  events_.thin_before(end, is_needed);
  num_survivors_ = end - events_.first_rank();
}

tensor event_history::allocate(const extents& shape) {
  const dtype type = what_.output_type();
  dispatcher::of(ctx_).check_output_size(what_.call, shape.num_elements() * size_of(type));
  return {ctx_, shape, type, what_.memory.value_or(memory_kind::host)};
}

void event_history::snapshot_into(std::int64_t end_us, const mutable_tensor_view& out) {
  validate_time(what_.call, "the snapshot's end", end_us);
  const std::int64_t closing_us = end_us + int{what_.outer_slicing().includes_end};
  if (closing_us > reached_us_) {
    fail<argument_error>(during(what_.call), "the stream has not reached the snapshot at ", end_us,
                         " us", reached_us_ == no_time ? "" : concat(", only ", reached_us_, " us"),
                         "; push more, or call advance_to");
  }
  if (end_us < oldest_us_) {
    fail<argument_error>(during(what_.call), "the snapshot at ", end_us,
                         " us is older than the history, which begins at ", oldest_us_, " us; ",
                         setting("history_us", history_us_), ". Ask sooner, or raise it");
  }
  const std::uint64_t end = events_.count_before(closing_us);
  const event_reader own = events_.events(std::min(first_rank_for(end_us), end), end);
  const auto column_of = [](const field_reader& values) {
    return events::column{values.first, values.type};
  };
  events::view window{column_of(own.t), column_of(own.x), column_of(own.y), column_of(own.p),
                      own.count};
  if (has_boolean_polarity_) window.p.dtype = dtype::boolean;
  end_us_ = end_us;
  events::compute_into(ctx_, window, request_,
                       {out.data, stacked(1, out.shape), out.dtype, out.memory});
  what_.accept_saturation(ctx_.last_report().events.saturated);
}

}  // namespace densefold::detail
