#include "densefold/events/filter.hpp"

#include <utility>

#include "core/fail.hpp"
#include "core/visit_dtype.hpp"
#include "events/event_input.hpp"
#include "events/filtering.hpp"
#include "events/stored_access.hpp"

namespace densefold::events {
namespace {

using namespace densefold::detail;

void check_room(const filter_operation& op, const view& events, const mutable_view& out) {
  if (out.size < events.size) {
    fail<argument_error>("filter: the output has room for ", out.size, " events; expected ",
                         events.size);
  }
  const auto require = [](bool holds, char name, dtype type) {
    if (holds) return;
    fail<argument_error>("filter: the output's column ", name, " is ", to_string(type),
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
  dispatcher& dispatch = dispatcher::start_call(ctx);
  const filter_operation op = filter_operation_for(options);
  const event_input valid(filter_call, events);
  dispatch.admit_output(filter_call, events.size * table_event_bytes);
  storage memory =
      dispatch.allocate(events.size * table_event_bytes, options.memory.value_or(events.memory));
  const mutable_view out = table_in(memory, events.size);
  const view kept = readable(out, filter_array(dispatch, op, options, events, out));
  return {stored_access::adopt({std::move(memory)}, kept), sensor_after(options)};
}

std::uint64_t filter_into(context& ctx, const view& events, const filter_options& options,
                          const mutable_view& out) {
  dispatcher& dispatch = dispatcher::start_call(ctx);
  const filter_operation op = filter_operation_for(options);
  if (events.size > 0) check_room(op, events, out);
  return filter_array(dispatch, op, options, events, out);
}

}  // namespace densefold::events
