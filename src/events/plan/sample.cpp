#include "events/plan/sample.hpp"

#include <array>

#include "events/plan/checked_events.hpp"
#include "events/plan/checks.hpp"
#include "events/plan/sample_runner.hpp"

namespace densefold::detail {

planned_sample::planned_sample(dispatcher& dispatch, const events::view& events, const recipe& what)
    : dispatch_(dispatch),
      events_(events),
      what_(what),
      taken_(what.takes_fractions() && has_fractional_coordinates(events) ? coordinates::fractional
                                                                          : coordinates::whole),
      input_(what.call, events, taken_),
      grid_(plan_slices(what.slicing,
                        what.slicing.need() == input_need::one_pass
                            ? stream_summary{std::nullopt, events.size}
                            : survey_events(dispatch, what.call, what.operation, events))),
      op_(what.operation_for(grid_)) {
  op_.expected_events = events.size;
  op_.is_one_push = true;
  try {
    check_window_count(what.call, grid_.size, dispatch.options().max_windows);
    check_exact_sums(what.call, events.size, op_);
  } catch (const limit_error&) {
    // A bad time may be why the limit was passed, and is then the better error to report.
    check_events(dispatch, what.call, op_, events);
    throw;
  }
}

void planned_sample::run(const mutable_tensor_view& out) {
  const buffer output = buffer_of(out);
  buffer unfinished = output;
  if (what_.finish) {
    const std::uint64_t size_bytes =
        out.shape.num_elements() * what_.finish->bits * size_of(op_.output_type);
    storage& room = call_state::of(dispatch_).unfinished;
    dispatch_.check_output_size(what_.call, size_bytes);
    dispatch_.reserve(room, size_bytes, dispatch_.working_memory(events_.memory));
    dispatch_.report().costs.scratch_bytes += size_bytes;
    unfinished = to_write(room.data(), size_bytes, room.memory());
  }

  report& result = dispatch_.report();
  const std::size_t num_items = what_.shape ? (*what_.shape)[0] : grid_.size;
  if (result.windows.capacity() < num_items) ++result.costs.allocations;
  result.windows.resize(num_items);
  for (std::size_t k = 0; k < num_items; ++k) result.windows[k] = what_.range_of(grid_, k);
  const bool needs_order =
      what_.hats || !what_.rectify_map.empty() || taken_ == coordinates::fractional;
  needs_order ? run_in_order(unfinished) : accumulate(unfinished);
  if (!what_.finish) return;

  // The report names the backend that took the events, even if another runs the finisher.
  const std::string_view backend = result.backend;
  unfinished.is_output = false;
  dispatch_.run(*what_.finish, {&output, 1}, {{&unfinished, 1}});
  result.backend = backend;
}

void planned_sample::accumulate(const buffer& output) {
  report& result = dispatch_.report();
  const std::span slices(dispatch_.plan_scratch().reserve<slice>(grid_.size, result.costs),
                         grid_.size);
  for (std::size_t k = 0; k < slices.size(); ++k) {
    slices[k] = what_.slice_after(grid_[k], k > 0 ? slices[k - 1].end : INT64_MIN);
  }
  const std::array arguments{to_read(slices.data(), slices.size_bytes()), output, what_.table()};
  const outcome& done = dispatch_.run(op_, arguments, input_.get());
  if (done.fault.kind != fault_kind::none) throw_fault(what_.call, op_, done.fault);
  result.events = done.tally;
  result.events.saturated = what_.accept_saturation(done.tally.saturated);
}

/// Runs HATS or a splat. Those operations take events that are already repaired and sliced.
void planned_sample::run_in_order(const buffer& output) {
  const checked_events all = what_.is_checked
                                 ? checked_events{events_}
                                 : checked_events::from(dispatch_, what_.call, op_, events_);
  report& result = dispatch_.report();
  const events::view sliced =
      subrange(all.events, all.count_before(dispatch_, result.windows.front().begin),
               all.count_before(dispatch_, result.windows.back().end));
  result.events = all.tally;
  result.events.outside_windows = events_.size - sliced.size;

  check_event_count(what_.call, sliced.size);
  const event_input in(what_.call, sliced, taken_);
  if (!what_.hats) return splat(in.get(), output);
  hats_operation op = *what_.hats;
  op.output_type = op_.output_type;
  // No pair is older than the span, and the greatest age sets the precision of the sums.
  op.max_age_us = std::min(op.max_age_us, result.windows.back().end - result.windows.front().begin);
  dispatch_.run(op, std::array{output, what_.table()}, in.get());
}

void planned_sample::splat(const input& in, const buffer& output) {
  if (std::int64_t product = 0; __builtin_mul_overflow(op_.scale + 1, op_.span, &product)) {
    fail<limit_error>(during(what_.call), grid_.size, " bins times a span of ", op_.span,
                      " us reaches 2^63; split the stream");
  }
  const splat_operation op{.sensor = op_.sensor,
                           .remap = op_.remap,
                           .bins = static_cast<std::int64_t>(grid_.size),
                           .origin = grid_[0].begin,
                           .scale = op_.scale,
                           .span = op_.span,
                           .footprint = what_.footprint,
                           .output_type = op_.output_type,
                           .off_is_negative = op_.off_is_negative};
  const buffer map = to_read(what_.rectify_map.data(), what_.rectify_map.size_bytes());
  dispatch_.run(op, std::array{output, what_.table(), map}, in);
}

}  // namespace densefold::detail
