#include <bit>

#include "core/fail.hpp"
#include "densefold/events/filter.hpp"
#include "events/event_input.hpp"
#include "events/event_store.hpp"
#include "events/filtering.hpp"
#include "events/limits.hpp"

namespace densefold::events {

using namespace densefold::detail;

struct chunk_filter::state {
  filter_options options;
  filter_operation op;
  event_store recent{};  ///< If company matters.
  event_tally tally{};
  storage output{};

  view push(dispatcher& dispatch, const view& events) {
    const event_input chunk(filter_call, events);
    // With room to spare, since chunks vary in size.
    const std::uint64_t room = std::bit_ceil(events.size);
    dispatch.check_output_size(filter_call, events.size * table_event_bytes);
    dispatch.reserve(output, room * table_event_bytes, options.memory.value_or(events.memory));
    const mutable_view out = table_in(output, room);
    if (op.company != company::ignored) {
      return readable(out, with_company(dispatch, chunk.get(), out));
    }
    const view kept = readable(out, filter_array(dispatch, op, options, events, out));
    add_to(tally, dispatch.report().events);
    return kept;
  }

  std::uint64_t with_company(dispatcher& dispatch, const input& chunk, const mutable_view& out) {
    op.first = recent.end_index() - recent.first_index();
    check_buffer(filter_call, op.first, dispatch.options().max_buffered_events);
    recent.append(recent.on_host(dispatch, chunk), dispatch.report().costs);
    tally = recent.tally();
    const view held = recent.view(recent.first_index(), recent.end_index());
    const std::uint64_t num_kept = run_filter(dispatch, op, options.transform, held, out).num_kept;
    if (const std::optional<interval> times = recent.figures().times) {
      recent.discard_before(recent.count_before(times->end - op.reach_us));
    }
    return num_kept;
  }
};

chunk_filter::chunk_filter(const filter_options& options)
    : state_(std::make_unique<state>(state{options, filter_operation_for(options)})) {
  if (options.reverse_time) {
    fail<argument_error>("filter: reverse_time needs the whole array, and cannot take chunks");
  }
  reset();
}

chunk_filter::chunk_filter(chunk_filter&&) noexcept = default;
chunk_filter& chunk_filter::operator=(chunk_filter&&) noexcept = default;
chunk_filter::~chunk_filter() = default;

view chunk_filter::push(context& ctx, const view& events) {
  return state_->push(dispatcher::start_call(ctx), events);
}

void chunk_filter::reset() {
  state_->recent.begin(filter_call,
                       {.sensor = state_->op.sensor, .rules = rules_of(state_->options)});
  state_->tally = {};
}

sensor_size chunk_filter::sensor() const { return sensor_after(state_->options); }
event_tally chunk_filter::tally() const { return state_->tally; }

}  // namespace densefold::events
