#include "events/plan/checked_events.hpp"

#include <array>

#include "events/event_input.hpp"
#include "events/plan/checks.hpp"
#include "events/plan/sample_runner.hpp"

namespace densefold::detail {
namespace {

coordinates whole_or_ignored(const events::view& events) {
  return has_fractional_coordinates(events) ? coordinates::ignored : coordinates::whole;
}

}  // namespace

event_tally check_events(dispatcher& dispatch, std::string_view call,
                         const accumulate_operation& op, const events::view& events) {
  const accumulate_operation check{
      .sensor = op.sensor, .rules = op.rules, .expected_events = events.size, .is_one_push = true};
  const std::array no_slices{to_read(nullptr, 0), to_write(nullptr, 0)};
  const outcome& result =
      dispatch.run(check, no_slices, event_input(call, events, whole_or_ignored(events)).get());
  if (result.fault.kind != fault_kind::none) throw_fault(call, op, result.fault);
  event_tally tally = result.tally;
  tally.outside_windows = 0;
  return tally;
}

stream_summary survey_events(dispatcher& dispatch, std::string_view call,
                             const accumulate_operation& op, const events::view& events) {
  if (events.size == 0) return {};
  const event_input in(call, events, whole_or_ignored(events));
  const survey_result found = dispatch.run(survey_operation{op.rules}, {}, in.get()).survey;
  if (!is_valid_time(found.first_us) || !is_valid_time(found.latest_us)) {
    check_events(dispatch, call, op, events);
  }
  return {interval{found.first_us, found.latest_us + 1}, events.size};
}

checked_events checked_events::from(dispatcher& dispatch, std::string_view call,
                                    const accumulate_operation& op, const events::view& events) {
  const event_tally tally = check_events(dispatch, call, op, events);
  if (tally.time_held + tally.time_dropped + tally.clock_restarts == 0) return {events, tally};
  event_store& copy = call_state::of(dispatch).repaired;
  copy.begin(call, op);
  const event_input in(call, events, coordinates::fractional);
  copy.append(copy.on_host(dispatch, in.get()), dispatch.report().costs);
  return {copy.view(0, events.size), tally};
}

std::uint64_t checked_events::count_before(dispatcher& dispatch, std::int64_t time_us) const {
  const events::column& t = events.t;
  const field_reader times{static_cast<const std::byte*>(t.data),
                           std::max(t.stride_bytes, size_of(t.dtype)), t.dtype};
  const auto count_in = [time_us](const field_reader& values, std::uint64_t size) {
    return first_not<std::uint64_t>(0, size, [&](std::uint64_t i) { return values[i] < time_us; });
  };
  if (events.memory != memory_kind::device) {
    // The events have been checked, so the caller's stream is done with them.
    const buffer first = to_read(t.data, std::min<std::uint64_t>(events.size, 1), events.memory);
    const pending_work work = dispatch.guard().check({&first, 1});
    if (work == pending_work::managed_access) dispatch.guard().wait_for(work);
    return count_in(times, events.size);
  }

  // Bisect to a block and download all of it, which costs no more than downloading one time.
  std::array<std::byte, 16384> block;
  const field_reader copy{block.data(), times.stride, times.type};
  const std::uint64_t block_size = (block.size() - size_of(t.dtype)) / times.stride + 1;
  const auto fetch = [&](std::uint64_t first, std::uint64_t size) {
    const std::uint64_t size_bytes = (size - 1) * times.stride + size_of(t.dtype);
    dispatch.copy({times.first + first * times.stride, size_bytes, events.memory},
                  {block.data(), size_bytes});
  };
  const std::uint64_t num_blocks = (events.size + block_size - 1) / block_size;
  if (num_blocks == 0) return 0;
  const std::uint64_t next = first_not<std::uint64_t>(1, num_blocks, [&](std::uint64_t k) {
    fetch(k * block_size, 1);
    return copy[0] < time_us;
  });
  const std::uint64_t first = (next - 1) * block_size;
  const std::uint64_t size = std::min(block_size, events.size - first);
  fetch(first, size);
  return first + count_in(copy, size);
}

}  // namespace densefold::detail
