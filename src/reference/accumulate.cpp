#include "reference/accumulate.hpp"

#include <algorithm>

#include "core/visit_dtype.hpp"

namespace densefold::detail::reference {
namespace {

constexpr std::int64_t never = INT64_MIN;

}  // namespace

void accumulate_engine::begin(const accumulate_operation& op, buffers arguments) {
  op_ = op;
  slices_ = arguments[accumulate_operation::slices].as<const slice>();
  output_ = arguments[accumulate_operation::output];
  const std::uint64_t size = slices_.size() * op.cells();
  cells_ = {scratch_.reserve<std::int64_t>(size, costs_), size};
  std::ranges::fill(cells_, op.accumulator == accumulator::latest ? never : 0);
  tally_ = {};
  fault_ = {};
  events_seen_ = 0;
  first_open_slice_ = 0;
}

void accumulate_engine::push(const input& in) {
  const event_reader events = reader_of(in);
  for (std::uint64_t i = 0; i < events.count && fault_.kind == fault_kind::none; ++i) {
    const std::uint64_t index = events_seen_++;
    if (index == 0) clock_ = event_clock::starting_at(events.t[0]);
    const checked_event event =
        check_event(op_, events.t[i], events.x[i], events.y[i], events.p[i], clock_, tally_);
    if (event.fault.kind != fault_kind::none) {
      fault_ = event.fault;
      fault_.index = index;
      return;
    }

    const auto key =
        op_.axis == slice_axis::time ? event.time_us : static_cast<std::int64_t>(index);
    while (first_open_slice_ < slices_.size() && slices_[first_open_slice_].end <= key) {
      ++first_open_slice_;
    }
    std::size_t k = first_open_slice_;
    for (; k < slices_.size() && slices_[k].begin <= key; ++k) {
      if (event.kept) add(event, k);
    }
    if (k == first_open_slice_) ++tally_.outside_windows;
  }
}

void accumulate_engine::add(const checked_event& event, std::size_t slice_index) {
  const std::uint64_t channel = event.on && op_.channels == 2 ? 1 : 0;
  const std::uint64_t cell = slice_index * op_.cells() + channel * op_.pixels() + event.pixel;
  switch (op_.accumulator) {
    case accumulator::count: ++cells_[cell]; break;
    case accumulator::latest: cells_[cell] = event.time_us; break;
    case accumulator::weighted: {
      const weight_pair weights = weights_of(op_, slices_[slice_index], event.time_us, event.on);
      cells_[cell] += weights.own;
      if (slice_index + 1 < slices_.size()) cells_[cell + op_.cells()] += weights.next;
    }
  }
}

template <class Out>
void accumulate_engine::write_output() {
  const std::span<Out> out = output_.as<Out>();
  for (std::uint64_t i = 0; i < cells_.size(); ++i) {
    std::int64_t& cell = cells_[i];
    switch (op_.accumulator) {
      case accumulator::count: out[i] = finish_count<Out>(cell); break;
      case accumulator::weighted: out[i] = finish_weighted<Out>(cell, op_.span); break;
      case accumulator::latest:
        if (cell == never && i >= op_.cells()) cell = cells_[i - op_.cells()];
        out[i] = cell == never ? 0 : finish_latest<Out>(cell, slices_[i / op_.cells()], op_.tau_us);
    }
  }
}

void accumulate_engine::finish(outcome& result) {
  visit_dtype(op_.output_type, [&]<class Out>(Out) { write_output<Out>(); });
  result.tally = tally_;
  result.fault = fault_;
}

}  // namespace densefold::detail::reference
