#include "dispatch/job/event_store.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "dispatch/event_columns.hpp"

namespace densefold::detail {

void event_store::begin(events::sensor_size sensor, const event_rules& rules) {
  seen_ = {sensor, rules};
  base_ = first_ = sorted_end_ = 0;
  earliest_unsorted_us_ = INT64_MAX;
}

void event_store::append(const event_reader& events, call_costs& costs) {
  constexpr std::uint64_t block_size = 1024;
  if (events.count == 0) return;
  is_fractional_ = events.has_fractions();
  if (!seen_.events.has_times()) seen_.tick(events.t[0]);
  make_room(events.count, costs);
  for (std::uint64_t done = 0; done < events.count && !seen_.fault; done += block_size) {
    const event_reader block = events.subrange(done, std::min(done + block_size, events.count));
    for (std::uint64_t i = 0, at = end_rank() - base_; is_fractional_ && i < block.count; ++i) {
      real_x_[at + i] = block.x.real_at(i);
      real_y_[at + i] = block.y.real_at(i);
    }
    copy_block(block.without_fractions());
    if (accept_if_regular(block.count)) continue;
    for (std::uint64_t first = 0; first < block.count && !seen_.fault; first += run_events) {
      const event_reader run = block.subrange(first, std::min(first + run_events, block.count));
      if (!accept_if_regular(run.count)) repair(run.without_fractions());
    }
  }
}

void event_store::make_room(std::uint64_t more, call_costs& costs) {
  // Compact only once at least half of the events are discarded, so the amortised cost is constant.
  const std::uint64_t end = end_rank();
  const bool moves = first_ - base_ >= end - first_ && first_ > base_;
  const std::uint64_t needed = end + more - (moves ? first_ : base_);
  const auto adjust = [&](auto& values) {
    if (moves && end > first_) {
      std::copy_n(&values[first_ - base_], end - first_, values.begin());
    }
    if (values.size() >= needed) return;
    costs.allocations += values.capacity() < needed ? 1 : 0;
    values.resize(needed);
  };
  adjust(t_);
  adjust(x_);
  adjust(y_);
  adjust(p_);
  if (is_fractional_) {
    adjust(real_x_);
    adjust(real_y_);
  }
  if (moves) base_ = first_;
}

void event_store::copy_block(const event_reader& block) {
  // File readers give the column types that are held here, so a plain copy is the usual case.
  const auto copy = [&]<class T>(const field_reader& field, std::vector<T>& held, auto convert) {
    T* const out = &held[end_rank() - base_];
    if (field.type == dtype_of<T>() && field.stride == sizeof(T)) {
      std::memcpy(out, field.first, block.count * sizeof(T));
    } else {
      convert(field, 0, block.count, out);
    }
  };
  copy(block.t, t_, read_integers<std::int64_t>);
  copy(block.x, x_, read_coordinates);
  copy(block.y, y_, read_coordinates);
  copy(block.p, p_, read_integers<std::int8_t>);
}

/// The fast path, in loops that vectorise: nearly every block is in order and inside the sensor.
bool event_store::accept_if_regular(std::size_t size) {
  const std::uint64_t at = end_rank() - base_;
  const std::int64_t* t = &t_[at];
  const std::uint16_t* x = &x_[at];
  const std::uint16_t* y = &y_[at];
  const std::int8_t* p = &p_[at];
  // Unsigned, since a wrong time may overflow. A block of steps below 2^40 cannot wrap around.
  std::uint64_t steps = 0;
  for (std::size_t i = 1; i < size; ++i) steps |= static_cast<std::uint64_t>(t[i]) - t[i - 1];
  const auto width = static_cast<std::uint16_t>(seen_.sensor.width);
  const auto height = static_cast<std::uint16_t>(seen_.sensor.height);
  std::uint16_t awkward = 0;
  for (std::size_t i = 0; i < size; ++i) {
    awkward |= int{x[i] >= width} | int{y[i] >= height} | int{p[i] < -1} | int{p[i] > 1};
  }
  const std::int64_t last_us = t[size - 1];
  event_clock& clock = seen_.clock;
  if (awkward != 0 || steps >> 40 != 0 || clock.shift_us != 0 || !is_valid_time(t[0]) ||
      !is_valid_time(last_us) || t[0] < clock.latest_us ||
      last_us - clock.latest_us > seen_.rules.max_gap_us) {
    return false;
  }
  clock.latest_us = clock.previous_us = last_us;
  seen_.add(size, t[0]);
  return true;
}

void event_store::repair(const event_reader& block) {
  for (std::uint64_t i = 0, at = end_rank() - base_; i < block.count; ++i, ++at) {
    const checked_event event = seen_.check(block, i);
    if (event.fault) return;
    t_[at] = event.time_us;
    if (event.time_us < seen_.clock.latest_us) {
      earliest_unsorted_us_ = std::min(earliest_unsorted_us_, event.time_us);
    }
    if (event.kept) continue;
    x_[at] = max_sensor_side;
    if (is_fractional_) real_x_[at] = NAN;
  }
}

void event_store::sort(call_costs& costs) {
  const std::uint64_t sorted_end = std::exchange(sorted_end_, end_rank());
  const std::int64_t earliest_us = std::exchange(earliest_unsorted_us_, INT64_MAX);
  if (earliest_us == INT64_MAX) return;
  const std::uint64_t at = first_not(first_ - base_, std::max(sorted_end, first_) - base_,
                                     [&](std::uint64_t i) { return t_[i] <= earliest_us; });
  const auto sort_with = [&](auto& x, auto& y) {
    sorter_.sort(end_rank() - base_ - at, costs, t_.data() + at, x.data() + at, y.data() + at,
                 p_.data() + at);
  };
  is_fractional_ ? sort_with(real_x_, real_y_) : sort_with(x_, y_);
}

void event_store::discard_before(std::uint64_t rank) {
  first_ = std::clamp(rank, first_, end_rank());
}

event_reader event_store::events(std::uint64_t first, std::uint64_t end) const {
  if (first == end) return {};
  const auto of = [&](const auto& values) { return column_reader(&values[first - base_]); };
  if (is_fractional_) return {of(t_), of(real_x_), of(real_y_), of(p_), end - first};
  return {of(t_), of(x_), of(y_), of(p_), end - first};
}

input event_store::as_input(std::uint64_t first, std::uint64_t end) {
  return columns_of(events(first, end), memory_kind::host, parts_);
}

std::uint64_t event_store::count_before(std::int64_t time_us) const {
  return first_not(first_, end_rank(), [&](std::uint64_t i) { return t_[i - base_] < time_us; });
}

}  // namespace densefold::detail
