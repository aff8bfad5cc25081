#include "events/filtering.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "events/checked_events.hpp"
#include "events/event_input.hpp"
#include "events/limits.hpp"
#include "events/recipe.hpp"

namespace densefold::detail {
namespace {

/// The rules under which times stay as they are stored.
event_rules without_time_rules(const events::input_rules& rules) {
  return {rules.outside_sensor, events::on_time_jump::error, events::no_limit, events::no_limit};
}

}  // namespace

event_rules rules_of(const events::filter_options& options) {
  return settled(options.rules, options.convention);
}

filter_operation filter_operation_for(const events::filter_options& options) {
  const bool minds_company = options.denoise_us || options.refractory_us;
  if (options.denoise_us && options.refractory_us) {
    fail<argument_error>("filter: denoise_us and refractory_us are both set; filter twice");
  }
  const std::int64_t period_us = options.denoise_us.value_or(options.refractory_us.value_or(0));
  validate_range(filter_call, options.denoise_us ? "denoise_us" : "refractory_us", period_us, 0,
                 max_time_us);
  if (!(options.time_factor > 0 && options.time_factor <= 1)) {
    fail<argument_error>("filter: time_factor is ", options.time_factor,
                         "; expected above 0 and at most 1");
  }
  require_convention(filter_call, options.convention, {events::convention::tonic});
  validate(filter_call, rules_of(options));

  const bool is_any_sensor = !minds_company && options.sensor == events::sensor_size{} &&
                             options.transform.input_size() == events::sensor_size{};
  filter_operation op{
      .sensor = is_any_sensor ? events::sensor_size{max_sensor_side, max_sensor_side}
                              : sensor_for(filter_call, options.sensor, options.transform),
      .remap = transform_tables::of(options.transform).remap,
      .start_us = options.start_us.value_or(INT64_MIN),
      .end_us = options.end_us ? std::max(*options.end_us, -INT64_MAX) - 1 : INT64_MAX,
      .flipped_on = static_cast<std::int16_t>(options.off_is_negative ? -1 : 0),
      .reverses = options.reverse_time,
      .time_factor = options.time_factor};
  if (options.end_us && *options.end_us < op.start_us) {
    fail<argument_error>("filter: end_us (", *options.end_us, ") is before start_us (", op.start_us,
                         ")");
  }
  if (!minds_company) return op;
  op.company = options.denoise_us ? company::needed : company::forbidden;
  op.reach_us = options.denoise_us ? period_us : period_us + 1;
  const bool has_neighbours = options.refractory_us || op.sensor != events::sensor_size{1, 1};
  if (options.convention == events::convention::tonic && has_neighbours) {
    op.company_until_us = options.denoise_us.value_or(1);
  }
  return op;
}

events::sensor_size sensor_after(const events::filter_options& options) {
  const events::sensor_size transformed = options.transform.output_size();
  return transformed.width != 0 ? transformed : options.sensor;
}

events::view readable(const events::mutable_view& room, std::uint64_t size) {
  const auto of = [](const events::mutable_column& c) {
    return events::column{c.data, c.dtype, c.stride_bytes};
  };
  return {of(room.t), of(room.x), of(room.y), of(room.p), size, room.memory};
}

events::mutable_view table_in(storage& memory, std::uint64_t size) {
  auto* t = static_cast<std::int64_t*>(memory.data());
  auto* x = reinterpret_cast<std::uint16_t*>(t + size);
  return {{t, dtype::int64},
          {x, dtype::uint16},
          {x + size, dtype::uint16},
          {x + 2 * size, dtype::int8},
          size,
          memory.memory()};
}

const outcome& run_filter(dispatcher& dispatch, filter_operation op, const events::transform& steps,
                          const events::view& events, const events::mutable_view& out) {
  const event_input target("filter's output", readable(out, events.size - op.first));
  const input& room = target.get();
  op.output = room.events;
  std::array<buffer, 5> arguments{transform_tables::of(steps).table_buffer()};
  for (std::size_t i = 0; i < room.parts.size(); ++i) {
    arguments[filter_operation::first_part + i] = room.parts[i];
    arguments[filter_operation::first_part + i].is_output = true;
  }
  // A backend may copy whole buffers, which must then not interleave.
  for (const field& each : {op.output.t, op.output.x, op.output.y, op.output.p}) {
    if (room.encoding == encoding::records || each.stride <= size_of(each.type)) continue;
    fail<argument_error>("filter: the output must be one array of records, or contiguous columns");
  }
  if (op.company != company::ignored) check_event_count(filter_call, events.size);
  return dispatch.run(op, std::span(arguments).first(1 + room.parts.size()),
                      event_input(filter_call, events).get());
}

std::uint64_t filter_array(dispatcher& dispatch, filter_operation op,
                           const events::filter_options& options, events::view events,
                           const events::mutable_view& out) {
  const event_input valid(filter_call, events);
  const bool needs_order = op.company != company::ignored;
  accumulate_operation checks{
      .sensor = op.sensor,
      .rules = needs_order ? rules_of(options) : without_time_rules(options.rules)};
  event_tally tally;
  if (needs_order) {
    const auto checked = checked_events::from(dispatch, filter_call, checks, events);
    events = checked.events;
    tally = checked.tally;
    checks.rules = {.max_backstep_us = 0};
  } else if (options.rules.outside_sensor == events::on_outside_sensor::error) {
    check_events(dispatch, filter_call, checks, events);
  }
  if (op.reverses) {
    const stream_figures all = survey_events(dispatch, filter_call, checks, events);
    op.mirror_us = all.times ? all.times->end - 1 : 0;
  }
  const outcome& done = run_filter(dispatch, op, options.transform, events, out);
  dispatch.report().events = needs_order ? tally : done.tally;
  return done.num_kept;
}

}  // namespace densefold::detail
