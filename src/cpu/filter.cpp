// Event filters. `filter_block` has the loops over a block of events, and `filter_pass` takes a
// chunk from the input to the output. `filter_engine` runs the noise filter first, and then shares
// the chunks among threads.

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>

#include "cpu/accumulate/chunk.hpp"
#include "cpu/engines.hpp"
#include "dispatch/event_columns.hpp"
#include "dispatch/operations/filter.hpp"

namespace densefold::detail::cpu {

/// At most `block_events` events, filtered in place. Each step is a separate loop, simple enough to
/// be vectorised or at least free of branches. A step drops an event by setting its x to `dropped`.
struct filter_block {
  static constexpr std::uint16_t dropped = max_sensor_side;

  std::int64_t* __restrict t;
  std::int16_t* __restrict p;
  std::uint16_t* __restrict x;
  std::uint16_t* __restrict y;
  std::size_t size;

  /// Returns how many events it dropped.
  std::uint16_t drop_outside(events::sensor_size sensor) const {
    const auto width = static_cast<std::uint16_t>(sensor.width);
    const auto height = static_cast<std::uint16_t>(sensor.height);
    std::uint16_t count = 0;
    for (std::size_t i = 0; i < size; ++i) {
      const std::uint16_t is_outside = int{x[i] >= width} | int{y[i] >= height};
      count += is_outside;
      x[i] |= -is_outside;
    }
    return count;
  }

  template <bool HasMask>
  void move(pixel_mover mover) const {
    if (!mover.rule.has_table()) return;
    mover.rule.has_mask = HasMask;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < size; ++i) {
      const events::pixel at = mover(x[i], y[i]);
      x[i] = static_cast<std::uint16_t>(at.x | at.y >> 31);
      y[i] = static_cast<std::uint16_t>(at.y);
    }
  }

  template <class Keeps>
  void keep_if(const Keeps& keeps) const {
    for (std::size_t i = 0; i < size; ++i) x[i] |= std::uint16_t{keeps(i)} - 1;
  }

  void close_gaps() {
    std::uint16_t num_dropped = 0;
    for (std::size_t i = 0; i < size; ++i) num_dropped += x[i] == dropped ? 1 : 0;
    if (num_dropped == 0) return;
    // Listing the kept events first means that no load has to wait for a store.
    std::uint16_t kept[block_events];
    std::size_t count = 0;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < size; ++i) {
      kept[count] = i;
      count += x[i] != dropped ? 1 : 0;
    }
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t from = kept[i];
      t[i] = t[from];
      p[i] = p[from];
      x[i] = x[from];
      y[i] = y[from];
    }
    size = count;
  }
};

/// The events that a filter keeps of one chunk.
struct kept_chunk {
  static constexpr std::uint64_t capacity = 8 * block_events;

  /// If records are copied whole, `t` holds their indices, and `p` is unused.
  std::int64_t t[capacity];
  std::int16_t p[capacity];
  std::uint16_t x[capacity];
  std::uint16_t y[capacity];
  std::size_t size;
  std::uint64_t outside_sensor;
};

/// Every step but the noise filter: from the input to a `kept_chunk`, and from there to the output.
class filter_pass {
 public:
  /// `passes_noise` has the noise filter's result for each event, or is null.
  filter_pass(const filter_operation& op, buffers arguments, const input& in,
              const bool* passes_noise);

  void read(std::uint64_t begin, std::uint64_t end, kept_chunk& kept) const;
  /// Writes the events to the output, starting at index `first`.
  void write(kept_chunk& kept, std::uint64_t first) const;

 private:
  void append_block(std::uint64_t first, std::size_t size, kept_chunk& kept) const;
  void copy_records(const std::int64_t* indices, std::size_t size, std::uint64_t first) const;

  filter_operation op_;
  pixel_mover mover_;
  event_reader events_;
  event_writer out_;
  const bool* passes_noise_;
  /// Set if input and output are small, packed records of the same layout. Those are quicker to
  /// copy whole and then amend than to take apart.
  const std::byte* records_ = nullptr;
  std::byte* out_records_ = nullptr;
};

namespace {

/// A record up to this size is copied with one load and one store.
constexpr std::size_t max_copied_record = 16;

template <class T>
void write_values(const field_writer& field, std::uint64_t first, const T* values,
                  std::size_t size) {
  if (field.stride == 0) return;
  visit_integer(field.type, [&]<class Stored>(Stored) {
    const auto spread = [=, start = field.first + first * field.stride](std::size_t stride) {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < size; ++i) store_saturated<Stored>(start + i * stride, values[i]);
    };
    field.stride == sizeof(Stored) ? spread(sizeof(Stored)) : spread(field.stride);
  });
}

bool are_packed_alike(const input& in, const event_format& output) {
  const event_format& format = in.events;
  return in.encoding == encoding::records && format.t.stride <= max_copied_record &&
         in.parts[0].size_bytes == format.count * format.t.stride && size_of(format.p.type) == 1 &&
         output.t == format.t && output.x == format.x && output.y == format.y &&
         output.p == format.p;
}

field_reader written(const field_writer& field) { return {field.first, field.stride, field.type}; }

}  // namespace

filter_pass::filter_pass(const filter_operation& op, buffers arguments, const input& in,
                         const bool* passes_noise)
    : op_(op),
      mover_(mover_of(op, arguments)),
      events_(reader_of(in)),
      out_(event_writer::of(op.output, arguments.subspan(filter_operation::first_part))),
      passes_noise_(passes_noise) {
  if (!are_packed_alike(in, op.output)) return;
  records_ = in.parts[0].data;
  out_records_ = arguments[filter_operation::first_part].data;
}

void filter_pass::read(std::uint64_t begin, std::uint64_t end, kept_chunk& kept) const {
  kept.size = kept.outside_sensor = 0;
  for (; begin < end; begin += block_events) {
    append_block(begin, std::min<std::uint64_t>(block_events, end - begin), kept);
  }
}

void filter_pass::append_block(std::uint64_t first, std::size_t size, kept_chunk& kept) const {
  const filter_operation op = op_;  // A copy, which the stores below cannot alias.
  const bool crops_time = op.start_us != INT64_MIN || op.end_us != INT64_MAX;
  const std::size_t at = kept.size;
  filter_block block{kept.t + at, kept.p + at, kept.x + at, kept.y + at, size};
  read_coordinates(events_.x, first, size, block.x);
  read_coordinates(events_.y, first, size, block.y);
  if (records_ == nullptr || crops_time) read_integers(events_.t, first, size, block.t);
  read_integers(records_ == nullptr ? events_.p : field_reader{}, first, size, block.p);

  kept.outside_sensor += block.drop_outside(op.sensor);
  op.remap.has_mask ? block.move<true>(mover_) : block.move<false>(mover_);
  if (passes_noise_ != nullptr) {
    block.keep_if([passes = passes_noise_ + first](std::size_t i) { return passes[i]; });
  }
  if (crops_time) block.keep_if([&](std::size_t i) { return op.keeps_time(block.t[i]); });
  if (records_ != nullptr) std::iota(block.t, block.t + size, first);
  block.close_gaps();
  kept.size += block.size;
}

void filter_pass::write(kept_chunk& kept, std::uint64_t first) const {
  const filter_operation op = op_;
  if (op.reverses) {
    std::reverse(kept.t, kept.t + kept.size);
    std::reverse(kept.p, kept.p + kept.size);
    std::reverse(kept.x, kept.x + kept.size);
    std::reverse(kept.y, kept.y + kept.size);
  }
  const bool are_copied = records_ != nullptr;
  // A block at a time, so that records are still in L1 for their later fields.
  for (std::size_t done = 0, size = 0; done < kept.size; done += size, first += size) {
    size = std::min(block_events / 2, kept.size - done);
    const auto write_field = [&](const field_writer& field, auto* values, bool changes,
                                 const auto& change) {
      if (are_copied && !changes) return;
      if (are_copied) read_integers(written(field), first, size, values);
      if (changes) std::transform(values, values + size, values, change);
      write_values(field, first, values, size);
    };
    if (are_copied) copy_records(kept.t + done, size, first);
    write_field(out_.t, kept.t + done, op.reverses || op.time_factor != 1,
                [&](std::int64_t t) { return op.new_time(t); });
    write_field(out_.p, kept.p + done, op.remap.flips_polarity,
                [&](std::int16_t p) { return op.new_polarity(p); });
    if (are_copied && !op.remap.has_table()) continue;
    write_values(out_.x, first, kept.x + done, size);
    write_values(out_.y, first, kept.y + done, size);
  }
}

void filter_pass::copy_records(const std::int64_t* indices, std::size_t size,
                               std::uint64_t first) const {
  const std::size_t stride = events_.t.stride;
  const std::byte* const from = records_;
  std::byte* const to = out_records_ + first * stride;
  if (indices[size - 1] - indices[0] + 1 == static_cast<std::int64_t>(size)) {
    std::memcpy(to, from + indices[0] * stride, size * stride);
    return;
  }
  // A fixed-size copy overruns into the next records, so those near either end are copied exactly.
  const std::size_t margin = max_copied_record / stride + 1;
  for (std::size_t i = 0; i < size; ++i) {
    if (i >= margin && i + margin < size) {
      std::memcpy(to + i * stride, from + indices[i] * stride, max_copied_record);
    } else {
      std::memcpy(to + i * stride, from + indices[i] * stride, stride);
    }
  }
}

void filter_engine::run(const filter_operation& op, buffers arguments, const input& in,
                        outcome& result) {
  const event_reader events = reader_of(in);
  constexpr std::uint64_t events_per_thread = 4 * kept_chunk::capacity;
  const std::uint64_t size = events.count;
  if (size == 0) return;
  const std::span history = arguments[filter_operation::history].as<std::uint64_t>();
  const filter_pass pass(
      op, arguments, in,
      op.noise_filter == noise_filter::none ? nullptr : noise_.run(op, events, history));

  const unsigned threads = shared_.threads_for(size, events_per_thread);
  const std::uint64_t chunk_events = std::min(kept_chunk::capacity, (size + threads - 1) / threads);
  const std::uint64_t num_chunks = (size + chunk_events - 1) / chunk_events;
  auto* chunks = chunks_.reserve<kept_chunk>(threads, shared_.costs);
  std::atomic<std::uint64_t> next_chunk = 0;
  std::atomic<std::uint32_t> turn = 0;  // The chunk whose turn it is to add to `result`.
  shared_.pool.run(threads, threads, [&](std::size_t thread) {
    kept_chunk& kept = chunks[thread];
    for (std::uint64_t k = next_chunk++; k < num_chunks; k = next_chunk++) {
      const std::uint64_t first = (op.reverses ? num_chunks - 1 - k : k) * chunk_events;
      pass.read(first, std::min(first + chunk_events, events.count), kept);
      for (std::uint32_t now = turn; now != static_cast<std::uint32_t>(k); now = turn) {
        turn.wait(now);
      }
      const std::uint64_t place = result.num_kept;
      result.num_kept += kept.size;
      result.outside_sensor += kept.outside_sensor;
      ++turn;
      turn.notify_all();
      pass.write(kept, place);
    }
  });
}

}  // namespace densefold::detail::cpu
