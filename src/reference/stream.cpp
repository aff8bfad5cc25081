#include "reference/stream.hpp"

#include <algorithm>
#include <utility>

#include "base/types.hpp"

namespace densefold::detail::reference {
namespace {

constexpr std::int64_t never = INT64_MIN;
constexpr std::uint64_t chunk_size = 4096;

std::int64_t empty_cell(accumulator kind) {
  return kind == accumulator::latest || kind == accumulator::recent ? never : 0;
}

template <class Out>
Out real_value_of(std::int64_t cell, const accumulate_rule& op, const slice& s) {
  if (op.accumulator == accumulator::weighted) return finish_weighted<Out>(cell, op.span);
  if (op.accumulator == accumulator::recent) return to_output<Out>(std::log(recency(cell, s)));
  return cell == never ? Out{} : finish_latest<Out>(cell, s, op.tau_us);
}

}  // namespace

void plain_decoder::begin() {
  state_ = {};
  words_ = {};
}

void plain_decoder::attach(const input& in) {
  encoding_ = in.encoding;
  words_ = in.parts[0].as<const std::byte>();
}

template <class Format>
void plain_decoder::decode_some() {
  using word = typename Format::word;
  for (; !words_.empty() && decoded_.size() < chunk_size; words_ = words_.subspan(sizeof(word))) {
    Format::decode(state_, load_unaligned<word>(words_.data()),
                   [&](std::int64_t t, std::int64_t x, std::int64_t y, std::int64_t p) {
                     decoded_.push_back({t, x, y, p});
                   });
  }
}

event_reader plain_decoder::next() {
  decoded_.clear();
  encoding_ == encoding::evt2 ? decode_some<evt2>() : decode_some<evt3>();
  if (decoded_.empty()) return {};
  const auto column = [](const std::int64_t& first) {
    return field_reader{reinterpret_cast<const std::byte*>(&first), sizeof(plain_event),
                        dtype::int64};
  };
  const auto& [t, x, y, p] = decoded_.front();
  return {column(t), column(x), column(y), column(p), decoded_.size()};
}

void job_kernels::begin(const job_operation& job, const job_data& data) {
  op_ = job.cells;
  axis_ = job.bins.axis();
  data_ = data;
  slices_ = filled<slice>(slice_scratch_, costs_, job.length, {});
  const std::uint64_t num_planes = job.length == 0 ? 0 : job.length + 1;
  cells_ = filled(cell_scratch_, costs_, num_planes * op_.values(), empty_cell(op_.accumulator));
  num_opened_ = num_closed_ = 0;
  last_taken_us_ = no_time;
  lent_ = {};
  decoder_.begin();
  queue_.begin(op_.sensor, op_.rules);
}

void job_kernels::attach(const input& in) {
  is_raw(in.encoding) ? decoder_.attach(in) : attach_whole(reader_of(in));
}

bool job_kernels::take_chunk() {
  if (seen().fault) return false;
  if (lent_.count == 0) lent_ = decoder_.next();
  // As many as it holds already, so that sorting them all again and again stays affordable.
  const std::uint64_t size =
      std::min(lent_.count, std::max(chunk_size, queue_.end_rank() - queue_.first_rank()));
  queue_.append(lent_.subrange(0, size), costs_);
  queue_.sort(costs_);
  lent_ = lent_.subrange(size, lent_.count);
  return size > 0;
}

void job_kernels::open(const slice& next) {
  take_before(next.begin);
  const std::uint64_t slot = num_opened_++ % slices_.size();
  slices_[slot] = next;
  if (data_.placements != nullptr) data_.placements[slot].first = first_rank();
}

void job_kernels::close(interval keys) {
  take_before(keys.end);
  const std::uint64_t k = num_closed_++;
  if (data_.placements != nullptr) {
    placement& own = data_.placements[k % slices_.size()];
    own = {keys, own.first, first_rank(), last_taken_us_};
  }
  write(k);
  if (carries_over(op_.accumulator)) std::ranges::copy(plane(k), plane(k + 1).begin());
  std::ranges::fill(plane(k), empty_cell(op_.accumulator));
}

void job_kernels::perturb(const perturber& changes, const event_reader& events, bool,
                          perturbed_block& block) {
  for (std::uint64_t i = 0; i < events.count; ++i) {
    std::int64_t x = events.x[i];
    std::int64_t y = events.y[i];
    const std::uint64_t index = block.indices != nullptr ? block.indices[i] : block.first_index + i;
    const bool is_kept = changes.move_pixel(index, x, y);
    block.t[i] = events.t[i];
    block.time_step[i] = changes.time_step(index);
    block.x[i] = is_kept ? x : perturbed_block::dropped;
    block.y[i] = y;
    block.p[i] = saturated<std::int8_t>(events.p[i]);
  }
}

void job_kernels::take_before(std::int64_t edge) {
  const std::uint64_t end = axis_ == slice_axis::time
                                ? queue_.count_before(edge)
                                : std::clamp<std::uint64_t>(edge, first_rank(), queue_.end_rank());
  const event_reader events = queue_.events(first_rank(), end);
  const pixel_mover mover{op_.sensor, op_.remap, data_.table};
  for (std::uint64_t i = 0; i < events.count; ++i) {
    last_taken_us_ = std::max(last_taken_us_, events.t[i]);
    for (std::uint64_t k = num_closed_; k < num_opened_; ++k) {
      const std::uint32_t pixel = mover.index_of(events.x[i], events.y[i]);
      if (pixel != no_cell) add(pixel, events.t[i], mover.is_on(events.p[i]), k);
    }
  }
  queue_.discard_before(end);
}

void job_kernels::add(std::uint32_t pixel, std::int64_t time_us, bool on, std::uint64_t k) {
  const std::uint32_t cell = (on && op_.channels == 2 ? op_.pixels() : 0) + pixel;
  switch (op_.accumulator) {
    case accumulator::count: ++plane(k)[cell]; break;
    case accumulator::net: plane(k)[cell] += on ? 1 : -1; break;
    case accumulator::latest:
    case accumulator::recent:
      for (std::uint32_t rank = 0; rank < op_.depth; ++rank) {
        std::int64_t& held = plane(k)[recent_place(op_, cell, rank)];
        if (time_us > held) std::swap(time_us, held);
      }
      break;
    case accumulator::weighted: {
      const weight_pair weights = weights_of(op_, slices_[k % slices_.size()], time_us, on);
      plane(k)[cell] = wrapping_sum(plane(k)[cell], weights.own);
      plane(k + 1)[cell] = wrapping_sum(plane(k + 1)[cell], weights.next);
    }
  }
}

void job_kernels::write(std::uint64_t k) {
  const std::uint64_t slot = k % slices_.size();
  const auto write_as = [&]<class Out>(Out, const auto& value_of) {
    std::ranges::transform(plane(k), reinterpret_cast<Out*>(data_.output) + slot * op_.values(),
                           value_of);
  };
  if (op_.accumulator == accumulator::net) {
    write_as(std::int8_t{}, [&](std::int64_t cell) {
      return finish_net(static_cast<std::int32_t>(cell), op_.wraps, op_.cutoff);
    });
  } else if (op_.accumulator == accumulator::count) {
    visit_output(op_.output_type, [&]<class Out>(Out type) {
      write_as(type, [&](std::int64_t cell) {
        seen().tally.saturated += excess_count<Out>(cell, op_);
        return finish_count<Out>(cell, op_);
      });
    });
  } else {
    visit_float_output(op_.output_type, [&]<class Out>(Out type) {
      write_as(type,
               [&](std::int64_t cell) { return real_value_of<Out>(cell, op_, slices_[slot]); });
    });
  }
}

}  // namespace densefold::detail::reference
