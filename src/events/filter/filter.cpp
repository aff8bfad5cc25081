// Filters events, as a whole array or in chunks.

#include "events/filter/filter.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "base/errors.hpp"
#include "base/types.hpp"
#include "densefold/events/filter.hpp"
#include "dispatch/dispatcher.hpp"
#include "dispatch/job/event_store.hpp"
#include "dispatch/operations/filter.hpp"
#include "events/event_input.hpp"
#include "events/plan/call.hpp"
#include "events/plan/checks.hpp"
#include "events/plan/recipe.hpp"
#include "events/table.hpp"

namespace densefold::detail {
namespace {

constexpr std::string_view filter_call = "filter";
constexpr std::uint64_t table_event_bytes = 13;

/// The rules under which times stay as they are stored.
event_rules without_time_rules(const events::input_rules& rules) {
  return {rules.outside_sensor, events::on_time_jump::error, events::no_limit, events::no_limit};
}

event_rules rules_of(const events::filter_options& options) {
  return settled(options.rules, options.convention);
}

/// Checks the options, and lowers them to an operation.
filter_operation filter_operation_for(const events::filter_options& options) {
  const bool filters_noise = options.denoise_us || options.refractory_us;
  if (options.denoise_us && options.refractory_us) {
    fail<argument_error>(during(filter_call), option("denoise_us"), " and ",
                         option("refractory_us"), " are both set; filter twice");
  }
  const std::int64_t period_us = options.denoise_us.value_or(options.refractory_us.value_or(0));
  validate_range(filter_call, options.denoise_us ? "denoise_us" : "refractory_us", period_us, 0,
                 max_time_us);
  if (!(options.time_factor > 0 && options.time_factor <= 1)) {
    fail<argument_error>(during(filter_call), setting("time_factor", options.time_factor),
                         "; expected above 0 and at most 1");
  }
  require_convention(filter_call, options.convention,
                     std::array{events::convention::tonic, events::convention::rvt});
  validate(filter_call, rules_of(options));

  const bool is_any_sensor = !filters_noise && options.sensor == events::sensor_size{} &&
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
    fail<argument_error>(during(filter_call), option("end_us"), " (",
                         value_of("end_us", *options.end_us), ") is before ", option("start_us"),
                         " (", value_of("start_us", op.start_us), ")");
  }
  if (!filters_noise) return op;
  op.noise_filter = options.denoise_us ? noise_filter::denoise : noise_filter::refractory;
  op.reach_us = options.denoise_us ? period_us : period_us + 1;
  const bool has_neighbours = options.refractory_us || op.sensor != events::sensor_size{1, 1};
  if (options.convention == events::convention::tonic && has_neighbours) {
    op.all_active_until_us = options.denoise_us.value_or(1);
  }
  return op;
}

events::sensor_size sensor_after(const events::filter_options& options) {
  const events::sensor_size transformed = options.transform.output_size();
  return transformed.width != 0 ? transformed : options.sensor;
}

/// The first `size` events of `room`.
events::view readable(const events::mutable_view& room, std::uint64_t size) {
  const auto of = [](const events::mutable_column& c) {
    return events::column{c.data, c.dtype, c.stride_bytes};
  };
  return {of(room.t), of(room.x), of(room.y), of(room.p), size, room.memory};
}

/// Lays out four columns of `size` events in `memory`, with the types of an `events::table`.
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

struct filter_result {
  std::uint64_t num_kept = 0;
  event_tally tally{};
};

filter_result run_filter(dispatcher& dispatch, filter_operation op, const events::transform& steps,
                         const input& in, const events::mutable_view& out,
                         const buffer& history = {}) {
  const event_input target("filter's output", readable(out, in.events.count));
  const input& room = target.get();
  op.output = room.events;
  sample_report found;
  std::array<buffer, filter_operation::first_part + 4> arguments{
      transform_tables::of(steps).table_buffer(),
      to_write(&found, op.checks_events ? sizeof found : 0), history};
  for (std::size_t i = 0; i < room.parts.size(); ++i) {
    arguments[filter_operation::first_part + i] = room.parts[i];
    arguments[filter_operation::first_part + i].is_output = true;
  }
  // A backend may copy each output buffer whole, so separate columns must not interleave.
  for (const field& each : {op.output.t, op.output.x, op.output.y, op.output.p}) {
    if (room.encoding == encoding::records || each.stride <= size_of(each.type)) continue;
    fail<argument_error>(during(filter_call),
                         "the output must be one array of records, or contiguous columns");
  }
  if (op.noise_filter != noise_filter::none && in.events.count > INT32_MAX) {
    throw_fault(filter_call, op.sensor, op.rules,
                {fault_kind::too_many_events, 0, static_cast<std::int64_t>(in.events.count)});
  }
  const outcome& done = dispatch.run(
      op, std::span(arguments).first(filter_operation::first_part + room.parts.size()), in);
  if (found.fault) throw_fault(filter_call, op.sensor, op.rules, found.fault);
  if (op.checks_events && op.noise_filter != noise_filter::none) {
    return {done.num_kept, found.tally};
  }
  return {done.num_kept, {.outside_sensor = done.outside_sensor}};
}

/// Checks the events as far as `op` needs, and returns how many it kept.
std::uint64_t filter_array(dispatcher& dispatch, filter_operation op,
                           const events::filter_options& options, events::view events,
                           const events::mutable_view& out) {
  const event_input in(filter_call, events);
  const bool needs_order = op.noise_filter != noise_filter::none;
  op.rules = needs_order ? rules_of(options) : without_time_rules(options.rules);
  op.checks_events =
      needs_order || options.rules.outside_sensor == events::on_outside_sensor::error;
  if (op.reverses && events.size > 0) {
    const survey_result found = survey_events(dispatch, filter_call, {op.rules}, events);
    if (!is_valid_time(found.first_us) || !is_valid_time(found.latest_us)) {
      check_events(dispatch, filter_call, op.sensor, op.rules, events);
    }
    op.mirror_us = found.latest_us;
  }
  const filter_result done = run_filter(dispatch, op, options.transform, in.get(), out);
  dispatch.report().events = done.tally;
  return done.num_kept;
}

}  // namespace
}  // namespace densefold::detail

namespace densefold::events {
namespace {

using namespace densefold::detail;

void check_room(const filter_operation& op, const view& events, const mutable_view& out) {
  if (out.size < events.size) {
    fail<argument_error>(during(filter_call), "the output has room for ", out.size,
                         " events; expected ", events.size);
  }
  const auto require = [](bool holds, char name, dtype type) {
    if (holds) return;
    fail<argument_error>(during(filter_call), "the output's column ", name, " is ", to_string(type),
                         ", which cannot hold all of its values");
  };
  const auto holds = [](dtype type, std::int64_t value) {
    if (type == dtype::boolean) return value == 0 || value == 1;
    return visit_integer(type, [=]<class T>(T) { return std::in_range<T>(value); });
  };
  const auto holds_side = [&](const column& from, const mutable_column& to, std::int32_t side) {
    return holds(to.dtype, side - 1) || (!op.remap.has_table() && to.dtype == from.dtype);
  };
  const auto [width, height] = op.remap.size_from(op.sensor);
  require(out.t.dtype == events.t.dtype || out.t.dtype == dtype::int64, 't', out.t.dtype);
  require(holds_side(events.x, out.x, width), 'x', out.x.dtype);
  require(out.y.data == nullptr || holds_side(events.y, out.y, height), 'y', out.y.dtype);
  require(op.remap.flips_polarity ? holds(out.p.dtype, op.flipped_on)
                                  : out.p.dtype == events.p.dtype || holds(out.p.dtype, -1),
          'p', out.p.dtype);
}

}  // namespace

filtered filter(context& ctx, const view& events, const filter_options& options) {
  dispatcher& dispatch = dispatcher::of(ctx);
  call_state::start(dispatch);
  const filter_operation op = filter_operation_for(options);
  const event_input valid(filter_call, events);  // Refuses a wrong view before any allocation.
  dispatch.admit_output(filter_call, events.size * table_event_bytes);
  storage memory =
      dispatch.allocate(events.size * table_event_bytes, options.memory.value_or(events.memory));
  const mutable_view out = table_in(memory, events.size);
  const view kept = readable(out, filter_array(dispatch, op, options, events, out));
  return {stored_access::adopt({std::move(memory)}, kept), sensor_after(options)};
}

std::uint64_t filter_into(context& ctx, const view& events, const filter_options& options,
                          const mutable_view& out) {
  dispatcher& dispatch = dispatcher::of(ctx);
  call_state::start(dispatch);
  const filter_operation op = filter_operation_for(options);
  if (events.size > 0) check_room(op, events, out);
  return filter_array(dispatch, op, options, events, out);
}

struct chunk_filter::state {
  filter_options options;
  filter_operation op;
  late_events late;
  /// For a noise filter: the events that it has not filtered yet, and what it knows of the others.
  event_store recent{};
  storage history{};
  std::array<host_scratch, 4> downloads{};
  event_tally tally{};
  storage output{};
  memory_kind memory = memory_kind::host;

  mutable_view room_for(dispatcher& dispatch, std::uint64_t size) {
    // Round the size up, so that chunks of varying size seldom reallocate.
    const std::uint64_t room = std::bit_ceil(size);
    dispatch.check_output_size(filter_call, size * table_event_bytes);
    dispatch.reserve(output, room * table_event_bytes, memory);
    return table_in(output, room);
  }

  view push(dispatcher& dispatch, const view& events) {
    const event_input chunk(filter_call, events);
    memory = options.memory.value_or(events.memory);
    if (op.noise_filter == noise_filter::none) {
      const mutable_view out = room_for(dispatch, events.size);
      const view kept = readable(out, filter_array(dispatch, op, options, events, out));
      add_to(tally, dispatch.report().events);
      return kept;
    }
    const std::uint64_t limit = dispatch.options().max_buffered_events;
    intake& seen = recent.seen();
    // As in a stream, those that wait for late ones are held to no less than the default limit.
    const std::uint64_t waiting_limit = std::max(limit, context_options{}.max_buffered_events);
    if (recent.end_rank() - recent.first_rank() > waiting_limit) {
      seen.fault = {fault_kind::full_buffer, 0, static_cast<std::int64_t>(waiting_limit)};
    }
    recent.append(on_host(dispatch, chunk.get()), dispatch.report().costs);
    if (seen.fault) throw_fault(filter_call, op.sensor, seen.rules, seen.fault);
    tally = seen.tally;
    if (late == late_events::hold) seen.floor_us = seen.events.latest_us;
    return filter_up_to(dispatch, seen.horizon_us());
  }

  /// Filters the events that are at or before `time_us`.
  view filter_up_to(dispatcher& dispatch, std::int64_t time_us) {
    recent.sort(dispatch.report().costs);
    const std::uint64_t end = recent.count_before(time_us + 1);
    const mutable_view out = room_for(dispatch, end - recent.first_rank());
    if (end == recent.first_rank()) return readable(out, 0);
    if (!op.continues) {
      // The history stays where the backend works.
      const backend_capabilities where = dispatch.capabilities();
      const memory_kind near = where.runs_on_gpu ? memory_kind::device
                               : where.is_remote ? memory_kind::shared
                                                 : memory_kind::host;
      dispatch.reserve(history, op.history_size() * sizeof(std::uint64_t), near);
    }
    const input held = recent.as_input(recent.first_rank(), end);
    const std::uint64_t num_kept =
        run_filter(dispatch, op, options.transform, held, out,
                   to_write(history.data(), history.size_bytes(), history.memory()))
            .num_kept;
    op.continues = true;
    recent.discard_before(end);
    return readable(out, num_kept);
  }

  /// A reader of `in`, or of a copy if it is on a device. Valid until the next call.
  event_reader on_host(dispatcher& dispatch, const input& in) {
    if (!touches_device(in.parts)) {
      dispatch.guard().acquire(in.parts);
      return reader_of(in);
    }
    std::array<buffer, 4> copies;
    for (std::size_t i = 0; i < in.parts.size(); ++i) {
      const auto [data, size, kind, is_output] = in.parts[i];
      copies.at(i) =
          to_read(downloads.at(i).reserve<std::byte>(size, dispatch.report().costs), size);
      dispatch.copy({data, size, kind}, {copies.at(i).data, size});
    }
    return reader_of({copies, in.encoding, in.events});
  }
};

chunk_filter::chunk_filter(const filter_options& options, late_events late)
    : state_(std::make_unique<state>(state{options, filter_operation_for(options), late})) {
  if (options.reverse_time) {
    fail<argument_error>(during(filter_call), option("reverse_time"),
                         " needs the whole array, and cannot take chunks");
  }
  reset();
}

chunk_filter::chunk_filter(chunk_filter&&) noexcept = default;
chunk_filter& chunk_filter::operator=(chunk_filter&&) noexcept = default;
chunk_filter::~chunk_filter() = default;

view chunk_filter::push(context& ctx, const view& events) {
  call_state::start(dispatcher::of(ctx));
  return state_->push(dispatcher::of(ctx), events);
}

view chunk_filter::flush(context& ctx) {
  call_state::start(dispatcher::of(ctx));
  intake& seen = state_->recent.seen();
  seen.floor_us = seen.events.latest_us;
  return state_->filter_up_to(dispatcher::of(ctx), seen.horizon_us());
}

void chunk_filter::advance_to(std::int64_t now_us) {
  validate_time(filter_call, "the time to advance to", now_us);
  state_->recent.seen().tick(now_us);
}

void chunk_filter::reset() {
  state_->recent.begin(state_->op.sensor, rules_of(state_->options));
  state_->op.continues = false;
  state_->tally = {};
}

sensor_size chunk_filter::sensor() const { return sensor_after(state_->options); }
event_tally chunk_filter::tally() const { return state_->tally; }

}  // namespace densefold::events

namespace densefold::detail {

const intake& chunk_filter_access::seen_by(const events::chunk_filter& filter) {
  return filter.state_->recent.seen();
}

void chunk_filter_access::keep_to_one_backend(events::chunk_filter& filter) {
  filter.state_->op.is_history_private = true;
}

}  // namespace densefold::detail
