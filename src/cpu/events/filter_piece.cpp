#include "cpu/events/filter_piece.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "cpu/events/filter_block.hpp"
#include "dispatch/event_columns.hpp"

namespace densefold::detail::cpu {
namespace {

/// One load and one store.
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

piece_filter::piece_filter(const filter_operation& op, buffers arguments, const input& in,
                           const bool* is_liked)
    : op_(op),
      mover_(mover_of(op, arguments)),
      events_(reader_of(in)),
      out_(event_writer::of(op.output, arguments.subspan(filter_operation::first_part))),
      is_liked_(is_liked) {
  if (!are_packed_alike(in, op.output)) return;
  records_ = in.parts[0].data;
  out_records_ = arguments[filter_operation::first_part].data;
}

void piece_filter::read(std::uint64_t begin, std::uint64_t end, kept_piece& kept) const {
  kept.size = kept.outside_sensor = 0;
  for (; begin < end; begin += block_events) {
    append_block(begin, std::min<std::uint64_t>(block_events, end - begin), kept);
  }
}

void piece_filter::append_block(std::uint64_t first, std::size_t size, kept_piece& kept) const {
  const filter_operation op = op_;  // which the stores below cannot alias
  const bool crops_time = op.start_us != INT64_MIN || op.end_us != INT64_MAX;
  const std::size_t at = kept.size;
  filter_block block{kept.t + at, kept.p + at, kept.x + at, kept.y + at, size};
  read_coordinates(events_.x, first, size, block.x);
  read_coordinates(events_.y, first, size, block.y);
  if (records_ == nullptr || crops_time) read_integers(events_.t, first, size, block.t);
  read_integers(records_ == nullptr ? events_.p : field_reader{}, first, size, block.p);

  kept.outside_sensor += block.drop_outside(op.sensor);
  op.remap.has_mask ? block.move<true>(mover_) : block.move<false>(mover_);
  if (is_liked_ != nullptr) {
    block.keep_if([liked = is_liked_ + (first - op.first)](std::size_t i) { return liked[i]; });
  }
  if (crops_time) block.keep_if([&](std::size_t i) { return op.keeps_time(block.t[i]); });
  if (records_ != nullptr) std::iota(block.t, block.t + size, first);
  block.close_gaps();
  kept.size += block.size;
}

void piece_filter::write(kept_piece& kept, std::uint64_t first) const {
  const filter_operation op = op_;
  if (op.reverses) {
    std::reverse(kept.t, kept.t + kept.size);
    std::reverse(kept.p, kept.p + kept.size);
    std::reverse(kept.x, kept.x + kept.size);
    std::reverse(kept.y, kept.y + kept.size);
  }
  const bool are_copied = records_ != nullptr;
  // A block at a time, so that records are still in the first cache for their later fields.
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

void piece_filter::copy_records(const std::int64_t* indices, std::size_t size,
                                std::uint64_t first) const {
  const std::size_t stride = events_.t.stride;
  const std::byte* const from = records_;
  std::byte* const to = out_records_ + first * stride;
  if (indices[size - 1] - indices[0] + 1 == static_cast<std::int64_t>(size)) {
    std::memcpy(to, from + indices[0] * stride, size * stride);
    return;
  }
  // A copy of a fixed size runs into the next records, so those near either end get an exact one.
  const std::size_t margin = max_copied_record / stride + 1;
  for (std::size_t i = 0; i < size; ++i) {
    if (i >= margin && i + margin < size) {
      std::memcpy(to + i * stride, from + indices[i] * stride, max_copied_record);
    } else {
      std::memcpy(to + i * stride, from + indices[i] * stride, stride);
    }
  }
}

}  // namespace densefold::detail::cpu
