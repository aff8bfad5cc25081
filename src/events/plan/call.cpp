#include "events/plan/call.hpp"

#include "events/plan/checked_events.hpp"
#include "events/plan/checks.hpp"
#include "events/plan/sample_runner.hpp"

namespace densefold::detail {

planned_call::planned_call(dispatcher& dispatch, const events::view& events, recipe& what)
    : dispatch_(dispatch), events_(events), what_(what) {
  what.adapt_to(events);
  if (!what.windows) {
    shape_ = sample_.emplace(dispatch, events, what).shape();
    return;
  }
  const event_input valid(what.call, events,
                          what.takes_fractions() ? coordinates::fractional : coordinates::whole);
  const bool needs_times = what.windows->need() != input_need::one_pass;
  const window_plan& windows = windows_.emplace(
      what.windows, needs_times ? survey_events(dispatch, what.call, what.operation, events)
                                : stream_summary{std::nullopt, events.size});
  const std::uint64_t limit = dispatch.options().max_windows;
  if (windows.size() > limit) throw_on_bad_events();
  check_window_count(what.call, std::max<std::uint64_t>(windows.size(), what.slicing.number),
                     limit);
  shape_ = stacked(windows.size(), what.window_shape());
}

void planned_call::throw_on_bad_events() const {
  check_events(dispatch_, what_.call, what_.operation, events_);
}

void planned_call::run(const mutable_tensor_view& out) {
  if (sample_) sample_->run(out);
  if (windows_) run_windows(*windows_, out);
  const event_tally tally = dispatch_.report().events;
  const std::uint64_t num_unused =
      tally.outside_windows + tally.outside_sensor + tally.time_dropped;
  if (events_.size == 0 || num_unused < events_.size) return;
  if (const interval asked = what_.outer_slicing().asked_times(); asked != all_times) {
    const stream_summary found = survey_events(dispatch_, what_.call, what_.operation, events_);
    if (found.times) what_.require_shared_clock(asked, *found.times);
  }
}

void planned_call::run_windows(const window_plan& windows, const mutable_tensor_view& out) {
  const auto all = checked_events::from(dispatch_, what_.call, what_.operation, events_);
  report& result = dispatch_.report();
  call_state& state = call_state::of(dispatch_);
  std::vector<window_place>& places = state.places;
  if (places.capacity() < windows.size()) ++result.costs.allocations;
  places.resize(windows.size());
  state.coverage.reset();
  for (std::uint64_t k = 0; k < places.size(); ++k) {
    places[k] =
        windows.place(k, [&](std::int64_t time) { return all.count_before(dispatch_, time); });
    state.coverage.add(places[k].first, places[k].end);
  }
  state.coverage.settle(events_.size);

  state.runner.run(places.size(), {&all.events, 1}, out, [&](dispatcher& own, std::uint64_t k) {
    run_window(own, what_, places[k], subrange(all.events, places[k].first, places[k].end),
               item_of(out, k));
  });
  const std::uint64_t saturated = result.events.saturated;
  result.events = all.tally;
  result.events.saturated = saturated;
  result.events.outside_windows = state.coverage.num_uncovered();
  for (const window_place& place : places) result.windows.push_back(place.keys);
}

void run_window(dispatcher& dispatch, const recipe& what, const window_place& place,
                const events::view& events, const mutable_tensor_view& out) {
  const recipe part = what.for_window(place.times);
  planned_sample(dispatch, events, part).run(out);
}

}  // namespace densefold::detail

namespace densefold::events {

using namespace densefold::detail;

tensor compute(context& ctx, const view& events, const representation& what) {
  dispatcher& dispatch = dispatcher::start_call(ctx);
  recipe made = prepared_recipe(what);
  planned_call call(dispatch, events, made);
  const std::uint64_t size_bytes = call.shape().num_elements() * size_of(made.output_type());
  if (size_bytes > dispatch.options().max_output_bytes) call.throw_on_bad_events();
  dispatch.admit_output(made.call, size_bytes);
  tensor out(ctx, call.shape(), made.output_type(), made.memory.value_or(events.memory));
  call.run(out);
  return out;
}

void compute_into(context& ctx, const view& events, const representation& what,
                  const mutable_tensor_view& out) {
  dispatcher& dispatch = dispatcher::start_call(ctx);
  recipe made = prepared_recipe(what, out.dtype);
  planned_call call(dispatch, events, made);
  if (out.shape != call.shape()) call.throw_on_bad_events();
  check_output(made.call, out, call.shape(), made.output_type());
  call.run(out);
}

extents shape_of(context& ctx, const view& events, const representation& what) {
  dispatcher& dispatch = dispatcher::start_call(ctx);
  recipe made = prepared_recipe(what);
  return planned_call(dispatch, events, made).shape();
}

}  // namespace densefold::events
