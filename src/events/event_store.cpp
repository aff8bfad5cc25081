#include "events/event_store.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/errors.hpp"
#include "dispatch/event_columns.hpp"
#include "events/plan/checks.hpp"

namespace densefold::detail {

void event_store::begin(std::string_view call, const accumulate_operation& op) {
  call_ = call;
  op_ = op;
  first_us_.reset();
  clock_ = {};
  tally_ = {};
  base_ = first_ = end_ = 0;
}

event_reader event_store::on_host(dispatcher& dispatch, const input& in) {
  if (!touches_device(in.parts)) {
    dispatch.guard().acquire(in.parts);
    return reader_of(in);
  }
  call_costs& costs = dispatch.report().costs;
  std::array<buffer, 4> copies;
  for (std::size_t i = 0; i < in.parts.size(); ++i) {
    const buffer& part = in.parts[i];
    copies[i] = to_read(downloads_[i].reserve<std::byte>(part.size_bytes, costs), part.size_bytes);
    dispatch.copy({part.data, part.size_bytes, part.memory}, {copies[i].data, part.size_bytes});
  }
  return reader_of({copies, in.encoding, in.events});
}

void event_store::tick(std::int64_t now_us) {
  if (!first_us_) {
    first_us_ = now_us;
    clock_ = event_clock::starting_at(now_us);
  }
  clock_.tick(now_us);
}

void event_store::append(const event_reader& events, call_costs& costs) {
  constexpr std::uint64_t block_size = 1024;
  if (events.count == 0) return;
  const bool is_fractional = is_float(events.x.type) || is_float(events.y.type);
  if (end_ > 0 && is_fractional != is_fractional_) {
    fail<argument_error>(during(call_),
                         "a stream's coordinates must be all integers, or all floats");
  }
  is_fractional_ = is_fractional;
  if (!first_us_) tick(events.t[0]);
  make_room(events.count, costs);
  for (std::uint64_t done = 0; done < events.count; done += block_size) {
    event_reader block = events.subrange(done, std::min(done + block_size, events.count));
    for (std::uint64_t i = 0; is_fractional && i < block.count; ++i) {
      real_x_[end_ - base_ + i] = block.x.real_at(i);
      real_y_[end_ - base_ + i] = block.y.real_at(i);
    }
    if (is_fractional) block.x = block.y = {};
    copy_block(block);
    if (!accept_if_regular(block.count)) repair(block);
    end_ += block.count;
  }
}

void event_store::make_room(std::uint64_t more, call_costs& costs) {
  // Compact only once at least half of the events are discarded, so the amortised cost is constant.
  const bool moves = first_ - base_ >= end_ - first_ && first_ > base_;
  const std::uint64_t needed = end_ + more - (moves ? first_ : base_);
  const auto adjust = [&](auto& values) {
    if (moves && end_ > first_) {
      std::copy_n(&values[first_ - base_], end_ - first_, values.begin());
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
    T* const out = &held[end_ - base_];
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
  const std::uint64_t at = end_ - base_;
  const std::int64_t* t = &t_[at];
  const std::uint16_t* x = &x_[at];
  const std::uint16_t* y = &y_[at];
  const std::int8_t* p = &p_[at];
  // Unsigned, since a wrong time may overflow. A block of steps below 2^40 cannot wrap around.
  std::uint64_t steps = 0;
  for (std::size_t i = 1; i < size; ++i) steps |= static_cast<std::uint64_t>(t[i]) - t[i - 1];
  const auto width = static_cast<std::uint16_t>(op_.sensor.width);
  const auto height = static_cast<std::uint16_t>(op_.sensor.height);
  std::uint16_t awkward = 0;
  for (std::size_t i = 0; i < size; ++i) {
    awkward |= int{x[i] >= width} | int{y[i] >= height} | int{p[i] < -1} | int{p[i] > 1};
  }
  const std::int64_t last_us = t[size - 1];
  if (awkward != 0 || steps >> 40 != 0 || clock_.shift_us != 0 || !is_valid_time(t[0]) ||
      !is_valid_time(last_us) || t[0] < clock_.latest_us ||
      last_us - clock_.latest_us > op_.rules.max_gap_us) {
    return false;
  }
  clock_.latest_us = clock_.previous_us = last_us;
  return true;
}

void event_store::repair(const event_reader& block) {
  for (std::uint64_t i = 0, at = end_ - base_; i < block.count; ++i, ++at) {
    checked_event event = check_event(op_, t_[at], block.x[i], block.y[i], p_[at], clock_, tally_);
    if (event.fault.kind != fault_kind::none) {
      event.fault.index = end_ + i;
      throw_fault(call_, op_, event.fault);
    }
    t_[at] = event.time_us;
    if (event.kept) continue;
    x_[at] = max_sensor_side;
    if (is_fractional_) real_x_[at] = NAN;
  }
}

void event_store::discard_before(std::uint64_t index) { first_ = std::clamp(index, first_, end_); }

events::view event_store::view(std::uint64_t first, std::uint64_t end) const {
  if (first == end) return {};
  const auto part = [&](const auto& values) {
    return std::span(values).subspan(first - base_, end - first);
  };
  if (is_fractional_) return events::from_columns(part(t_), part(real_x_), part(real_y_), part(p_));
  return events::from_columns(part(t_), part(x_), part(y_), part(p_));
}

std::uint64_t event_store::count_before(std::int64_t time_us) const {
  return first_not(first_, end_, [&](std::uint64_t i) { return t_[i - base_] < time_us; });
}

stream_summary event_store::summary() const {
  if (!first_us_) return {};
  return {interval{*first_us_, clock_.latest_us + 1}, end_};
}

}  // namespace densefold::detail
