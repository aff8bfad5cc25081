#include <algorithm>
#include <utility>

#include "base/cancellation.hpp"
#include "base/types.hpp"
#include "reference/engines.hpp"

namespace densefold::detail::reference {
namespace {

constexpr std::int64_t never = INT64_MIN;

std::int64_t empty_cell(accumulator kind) {
  return kind == accumulator::latest || kind == accumulator::recent ? never : 0;
}

template <class Out>
Out real_value_of(std::int64_t cell, const accumulate_operation& op, const slice& s) {
  if (op.accumulator == accumulator::weighted) return finish_weighted<Out>(cell, op.span);
  if (op.accumulator == accumulator::recent) return to_output<Out>(std::log(recency(cell, s)));
  return cell == never ? Out{} : finish_latest<Out>(cell, s, op.tau_us);
}

}  // namespace

void accumulate_engine::begin(const accumulate_operation& op, buffers arguments) {
  op_ = op;
  mover_ = mover_of(op, arguments);
  const auto given = arguments[accumulate_operation::slices].as<const slice>();
  slices_.assign(given.begin(), given.end());
  slices_.resize(given.size() + op.slots);
  output_ = arguments[accumulate_operation::output];
  const std::uint64_t size = (slices_.size() + 1) * op.values();
  cells_ = {scratch_.reserve<std::int64_t>(size, costs_), size};
  std::ranges::fill(cells_, empty_cell(op.accumulator));
  num_opened_ = given.size();
  num_closed_ = num_taken_ = 0;
  words_ = {};
  has_started_ = false;
  tally_ = {};
  fault_ = {};
}

void accumulate_engine::push(const input& in) {
  lent_ = in.encoding == encoding::evt2   ? decode<evt2>(in.parts[0])
          : in.encoding == encoding::evt3 ? decode<evt3>(in.parts[0])
                                          : reader_of(in);
  next_lent_ = 0;
  if (op_.slots == 0) take(INT64_MAX);
}

void accumulate_engine::finish(outcome& result) {
  while (num_closed_ < num_opened_) close_oldest();
  result.tally = tally_;
  result.fault = fault_;
  result.words = words_;
}

void accumulate_engine::step(const open_step& next, outcome&) {
  slices_[num_opened_++ % slices_.size()] = next.opened;
}

void accumulate_engine::step(const take_step& next, outcome& result) {
  result.position = take(next.until);
  result.tally = tally_;
  result.fault = fault_;
  result.words = words_;
}

void accumulate_engine::step(const close_step&, outcome& result) {
  close_oldest();
  result.tally.saturated = tally_.saturated;
}

void accumulate_engine::step(const tick_step& next, outcome&) {
  if (!std::exchange(has_started_, true)) clock_ = event_clock::starting_at(next.now_us);
  clock_.tick(next.now_us);
}

template <class Format>
event_reader accumulate_engine::decode(const buffer& words) {
  using word = typename Format::word;
  decoded_.clear();
  for (std::uint64_t at = 0; at < words.size_bytes; at += sizeof(word)) {
    Format::decode(words_, load_unaligned<word>(words.data + at),
                   [&](std::int64_t t, std::int64_t x, std::int64_t y, std::int64_t p) {
                     decoded_.push_back({t, x, y, p});
                   });
  }
  if (decoded_.empty()) return {};
  const auto column = [](const std::int64_t& first) {
    return field_reader{reinterpret_cast<const std::byte*>(&first), sizeof(plain_event),
                        dtype::int64};
  };
  const auto& [t, x, y, p] = decoded_.front();
  return {column(t), column(x), column(y), column(p), decoded_.size()};
}

stream_position accumulate_engine::take(std::int64_t until) {
  for (; next_lent_ < lent_.count && fault_.kind == fault_kind::none; ++next_lent_, ++num_taken_) {
    const std::uint64_t i = next_lent_;
    if (i % 4096 == 0) throw_if_cancelled();
    if (!std::exchange(has_started_, true)) clock_ = event_clock::starting_at(lent_.t[i]);
    event_clock clock = clock_;
    event_tally tally = tally_;
    const checked_event event =
        check_event(op_, lent_.t[i], lent_.x[i], lent_.y[i], lent_.p[i], clock, tally);
    if (event.fault.kind != fault_kind::none) {
      fault_ = event.fault;
      fault_.index = num_taken_;
      break;
    }
    const auto key =
        op_.axis == slice_axis::time ? event.time_us : static_cast<std::int64_t>(num_taken_);
    if (key >= until) return {num_taken_, true, event.time_us};
    clock_ = clock;
    tally_ = tally;
    add_to_slices(moved(mover_, event), key);
  }
  return {num_taken_, false, clock_.latest_us, clock_.shift_us};
}

void accumulate_engine::add_to_slices(const checked_event& event, std::int64_t key) {
  while (num_closed_ < num_opened_ && slice_at(num_closed_).end <= key) close_oldest();
  std::uint64_t k = num_closed_;
  for (; k < num_opened_ && slice_at(k).begin <= key; ++k) {
    if (event.kept) add(event, k);
  }
  if (k == num_closed_) ++tally_.outside_windows;
}

void accumulate_engine::add(const checked_event& event, std::uint64_t slice_index) {
  const std::uint64_t cell = (event.on && op_.channels == 2 ? op_.pixels() : 0) + event.pixel;
  switch (op_.accumulator) {
    case accumulator::count: ++plane(slice_index)[cell]; break;
    case accumulator::latest: plane(slice_index)[cell] = event.time_us; break;
    case accumulator::net: plane(slice_index)[cell] += event.on ? 1 : -1; break;
    case accumulator::recent: {
      std::int64_t time_us = event.time_us;
      for (std::uint32_t rank = 0; rank < op_.depth; ++rank) {
        std::swap(time_us, plane(slice_index)[recent_place(op_, cell, rank)]);
      }
      break;
    }
    case accumulator::weighted: {
      const weight_pair weights = weights_of(op_, slice_at(slice_index), event.time_us, event.on);
      std::int64_t& own = plane(slice_index)[cell];
      own = wrapping_sum(own, weights.own);
      std::int64_t& next = plane(slice_index + 1)[cell];
      next = wrapping_sum(next, weights.next);
    }
  }
}

void accumulate_engine::close_oldest() {
  const std::uint64_t k = num_closed_++;
  const std::span<std::int64_t> cells = plane(k);
  const auto write = [&]<class Out>(Out, const auto& value_of) {
    const auto out = output_.as<Out>().subspan(k % slices_.size() * cells.size());
    std::ranges::transform(cells, out.begin(), value_of);
  };
  if (op_.accumulator == accumulator::net) {
    write(std::int8_t{}, [&](std::int64_t cell) {
      return finish_net(static_cast<std::int32_t>(cell), op_.wraps, op_.cutoff);
    });
  } else if (op_.accumulator == accumulator::count) {
    visit_output(op_.output_type, [&]<class Out>(Out type) {
      write(type, [&](std::int64_t cell) {
        tally_.saturated += excess_count<Out>(cell, op_.wraps);
        return finish_count<Out>(cell, op_.wraps);
      });
    });
  } else {
    visit_float_output(op_.output_type, [&]<class Out>(Out type) {
      write(type, [&](std::int64_t cell) { return real_value_of<Out>(cell, op_, slice_at(k)); });
    });
  }
  if (carries_over(op_.accumulator)) std::ranges::copy(cells, plane(k + 1).begin());
  std::ranges::fill(cells, empty_cell(op_.accumulator));
}

}  // namespace densefold::detail::reference
