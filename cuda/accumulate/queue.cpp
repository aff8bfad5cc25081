#include "cuda/accumulate/queue.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "cuda/algorithms.hpp"
#include "cuda/runtime/trace.hpp"

namespace densefold::detail::cuda {
namespace {

event_room room_in(arrangement& memory, std::uint64_t count, std::uint32_t coordinate_bytes) {
  return {memory.take<std::int64_t>(count), memory.take<std::byte>(count * coordinate_bytes),
          memory.take<std::byte>(count * coordinate_bytes), memory.take<std::int8_t>(count),
          coordinate_bytes};
}

}  // namespace

void device_queue::begin(events::sensor_size sensor, const event_rules& rules, bool keeps_events) {
  seen_ = {sensor, rules};
  keeps_events_ = keeps_events;
  base_ = first_ = 0;
  for (storage* each : {&memory_, &check_scratch_, &sort_scratch_}) {
    device_.release_if_spilled(*each);
  }
  if (memory_.size_bytes() == 0) capacity_ = 0;
}

void device_queue::append(const event_reader& events, std::uint64_t room) {
  const trace_range range("check events");
  room = std::max(room, events.count);
  if (keeps_events_) make_room(events.count, room, events.has_fractions() ? sizeof(float) : 2);
  check(events, room);
  std::uint64_t count = events.count;
  if (status_.fault) {
    // The findings are of no use after a fault, so the events before it are checked alone.
    seen_.fault = status_.fault;
    count = std::exchange(seen_.fault.index, seen_.events.count + seen_.fault.index);
    if (count == 0) return;
    check(events.subrange(0, count), room);
  }
  const sample_findings& found = status_.findings;
  const event_tally tally = found.to_tally();
  const std::int64_t earliest_us = found.summary(count).first_us;
  const std::uint64_t num_sorted = size();
  if (!seen_.events.has_times()) seen_.events.first_us = earliest_us;
  seen_.clock = found.clock;
  seen_.add(count, earliest_us);
  add_to(seen_.tally, tally);
  if (!keeps_events_) return discard_before(seen_.events.count);
  if (tally.time_reordered > 0 || (tally.time_held > 0 && !seen_.rules.holds_times)) {
    sort_from(first_ + search(num_sorted, earliest_us + 1));
  }
}

void device_queue::check(const event_reader& events, std::uint64_t room) {
  check_pass pass;
  status* found = nullptr;
  device_.arrange_in(check_scratch_, [&](arrangement& memory) {
    found = memory.take<status>(1);
    pass.tile_starts = memory.take<tile_start>(divide_up(room, tile_events) + 1);
  });
  pass.samples.only.events = events;
  pass.samples.num_tiles = pass.samples.only.tiles();
  pass.findings = &found->findings;
  pass.faults = &found->fault;
  pass.sensor = seen_.sensor;
  pass.rules = seen_.rules;
  pass.is_chunk = true;
  pass.has_clock = seen_.events.has_times();
  pass.clock = seen_.clock;
  pass.floor_us = seen_.floor_us;
  if (keeps_events_) pass.appended = room_from(seen_.events.count);
  device_.work().zero(found, sizeof *found);
  summarise_tiles(device_, pass);
  repair_tiles(device_, pass);
  device_.download(&status_, found, sizeof status_);
  device_.wait_for_work();
}

void device_queue::make_room(std::uint64_t more, std::uint64_t room,
                             std::uint32_t coordinate_bytes) {
  if (size() == 0) base_ = first_;
  if (coordinate_bytes != columns_.coordinate_bytes) capacity_ = 0;
  if (seen_.events.count - base_ + more <= capacity_) return;
  const event_room held = size() > 0 ? room_from(first_) : event_room{};
  // The events move to the front if they would not overlap themselves there.
  if (size() + more <= capacity_ && size() <= first_ - base_) {
    copy(held, size(), columns_);
  } else {
    // A later stream's chunks may be a little longer.
    const std::uint64_t capacity = 2 * size() + room + room / 32;
    storage larger;
    if (size() == 0) device_.release(memory_);
    capacity_ = 0;
    device_.arrange_in(larger, [&](arrangement& memory) {
      columns_ = room_in(memory, capacity, coordinate_bytes);
    });
    copy(held, size(), columns_);
    std::swap(memory_, larger);
    capacity_ = capacity;
    device_.release(larger);
  }
  base_ = first_;
}

void device_queue::copy(const event_room& from, std::uint64_t count, const event_room& to) {
  if (count == 0) return;
  const stream& work = device_.work();
  work.copy(to.t, from.t, count * sizeof *to.t);
  work.copy(to.x, from.x, count * to.coordinate_bytes);
  work.copy(to.y, from.y, count * to.coordinate_bytes);
  work.copy(to.p, from.p, count * sizeof *to.p);
}

void device_queue::sort_from(std::uint64_t rank) {
  const trace_range range("sort events");
  const std::uint64_t count = seen_.events.count - rank;
  if (count > INT32_MAX) {
    seen_.fault = {fault_kind::too_many_events, 0, static_cast<std::int64_t>(count)};
    return;
  }
  // With room to spare, since the number varies from chunk to chunk.
  const std::uint64_t room = std::min<std::uint64_t>(std::bit_ceil(count), INT32_MAX);
  event_room sorted;
  std::uint32_t* order = nullptr;
  std::byte* scratch = nullptr;
  device_.arrange_in(sort_scratch_, [&](arrangement& memory) {
    sorted = room_in(memory, room, columns_.coordinate_bytes);
    order = memory.take<std::uint32_t>(room);
    scratch = memory.take<std::byte>(std::max(sort_scratch_bytes(room), sort_scratch_bytes(count)));
  });
  const event_room unsorted = room_from(rank);
  sort_times(device_, unsorted.t, count, sorted.t, order, scratch);
  gather_events(device_, unsorted, order, count, sorted);
  copy(sorted, count, unsorted);
}

void device_queue::discard_before(std::uint64_t rank) {
  first_ = std::clamp(rank, first_, seen_.events.count);
}

event_reader device_queue::events() const {
  if (size() == 0) return {};
  const event_room held = room_from(first_);
  const dtype coordinate = held.coordinate_bytes == sizeof(float) ? dtype::float32 : dtype::uint16;
  return {{reinterpret_cast<const std::byte*>(held.t), sizeof *held.t, dtype::int64},
          {held.x, held.coordinate_bytes, coordinate},
          {held.y, held.coordinate_bytes, coordinate},
          {reinterpret_cast<const std::byte*>(held.p), sizeof *held.p, dtype::int8},
          size()};
}

std::uint64_t device_queue::count_before(std::int64_t time_us) {
  if (time_us > seen_.events.latest_us) return seen_.events.count;
  return first_ + (time_us <= seen_.events.first_us ? 0 : search(size(), time_us));
}

/// Among the queue's first `count` events.
std::uint64_t device_queue::search(std::uint64_t count, std::int64_t time_us) {
  if (count == 0) return 0;
  std::uint64_t* const found = &static_cast<status*>(check_scratch_.data())->count;
  count_times_before(device_, room_from(first_).t, count, time_us, found);
  device_.download(&status_.count, found, sizeof *found);
  device_.wait_for_work();
  return status_.count;
}

}  // namespace densefold::detail::cuda
