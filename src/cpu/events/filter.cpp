#include "cpu/events/filter.hpp"

#include <algorithm>
#include <atomic>

#include "core/field_values.hpp"
#include "cpu/events/column_block.hpp"
#include "cpu/events/filter_block.hpp"
#include "cpu/events/scatter.hpp"

namespace densefold::detail::cpu {
namespace {

constexpr std::uint64_t filter_piece_events = 8 * block_events;
constexpr std::uint64_t filter_events_per_thread = 4 * filter_piece_events;

struct kept_piece {
  std::int64_t t[filter_piece_events];
  std::int16_t p[filter_piece_events];
  std::uint16_t x[filter_piece_events];
  std::uint16_t y[filter_piece_events];
  std::size_t size;
  std::uint64_t outside_sensor;
};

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

struct filter_job {
  filter_operation op;
  pixel_mover mover;
  event_reader events;
  event_writer out;
  const bool* is_liked;  ///< Null if all are.

  void append_block(std::uint64_t first, std::size_t size, kept_piece& kept) const {
    const filter_operation rule = op;  // which the stores below cannot alias
    const std::size_t at = kept.size;
    filter_block block{kept.t + at, kept.p + at, kept.x + at, kept.y + at, size};
    read_integers(events.t, first, size, block.t);
    read_integers(events.p, first, size, block.p);
    read_coordinates(events.x, first, size, block.x);
    read_coordinates(events.y, first, size, block.y);

    kept.outside_sensor += block.drop_outside(rule.sensor);
    rule.remap.has_mask ? block.move<true>(mover) : block.move<false>(mover);
    if (is_liked != nullptr) {
      block.keep_if([liked = is_liked + (first - rule.first)](std::size_t i) { return liked[i]; });
    }
    if (rule.start_us != INT64_MIN || rule.end_us != INT64_MAX) {
      block.keep_if([&](std::size_t i) { return rule.keeps_time(block.t[i]); });
    }
    block.close_gaps();
    if (rule.reverses || rule.time_factor != 1) {
      for (std::int64_t& t : std::span(block.t, block.size)) t = rule.new_time(t);
    }
    if (rule.remap.flips_polarity) {
      for (std::int16_t& p : std::span(block.p, block.size)) p = rule.new_polarity(p);
    }
    kept.size += block.size;
  }

  void write(kept_piece& kept, std::uint64_t first) const {
    if (op.reverses) {
      std::reverse(kept.t, kept.t + kept.size);
      std::reverse(kept.x, kept.x + kept.size);
      std::reverse(kept.y, kept.y + kept.size);
      std::reverse(kept.p, kept.p + kept.size);
    }
    // A block at a time, so that records are still in the first cache for their later fields.
    for (std::size_t done = 0; done < kept.size; done += block_events / 2) {
      const std::size_t size = std::min(block_events / 2, kept.size - done);
      write_values(out.t, first + done, kept.t + done, size);
      write_values(out.x, first + done, kept.x + done, size);
      write_values(out.y, first + done, kept.y + done, size);
      write_values(out.p, first + done, kept.p + done, size);
    }
  }
};

/// Judges events [begin, end), after those within reach before them have marked their pixels.
[[gnu::flatten]] void judge_share(const filter_operation& shared, const event_reader& events,
                                  std::uint64_t begin, std::uint64_t end,
                                  std::span<std::int64_t> latest, bool* is_liked) {
  constexpr std::size_t lead = 16;
  const filter_operation op = shared;  // which the stores below cannot alias
  const std::int64_t width = op.sensor.width;
  std::ranges::fill(latest, INT64_MIN);
  std::uint64_t first = first_not<std::uint64_t>(
      0, begin, [&](std::uint64_t i) { return events.t[i] <= events.t[begin] - op.reach_us; });
  column_block source;
  for (std::size_t size = 0; first < end; first += size) {
    size = std::min<std::uint64_t>(block_events, (first < begin ? begin : end) - first);
    const plain_columns block = source.load(events, op.sensor, first, size);
    for (std::size_t i = 0; i < size; ++i) {
      const std::size_t ahead = std::min(i + lead, size - 1);
      const std::int64_t soon = block.y[ahead] * width + block.x[ahead];
      prefetch_for_write(latest.data(), soon);
      if (op.company == company::needed) {
        prefetch_for_write(latest.data(), soon - width);
        prefetch_for_write(latest.data(), soon + width);
      }
      const std::int64_t t = block.t[i];
      const bool is_real = is_inside(op.sensor, block.x[i], block.y[i]);
      const auto had_event = [&](std::int64_t x, std::int64_t y) {
        return latest[y * width + x] > t - op.reach_us;
      };
      if (first >= begin) {
        is_liked[first + i - op.first] =
            is_real && op.likes_company(t, block.x[i], block.y[i], had_event);
      }
      if (is_real) latest[block.y[i] * width + block.x[i]] = t;
    }
  }
}

}  // namespace

const bool* filter_worker::judge_company(const filter_operation& op, const event_reader& events) {
  const std::uint64_t size = events.count - op.first;
  const std::size_t pixels = static_cast<std::size_t>(op.sensor.width) * op.sensor.height;
  const unsigned threads = shared_.threads_for(size, filter_events_per_thread + pixels / 8);
  bool* is_liked = verdicts_.reserve<bool>(size, shared_.costs);
  auto* planes = planes_.reserve<std::int64_t>(threads * pixels, shared_.costs);
  shared_.pool.run(threads, threads, [&](std::size_t i) {
    judge_share(op, events, op.first + size * i / threads, op.first + size * (i + 1) / threads,
                {planes + i * pixels, pixels}, is_liked);
  });
  return is_liked;
}

void filter_worker::run(const filter_operation& op, buffers arguments, const input& in,
                        outcome& result) {
  const event_reader events = reader_of(in);
  const std::uint64_t size = events.count - op.first;
  if (size == 0) return;
  const filter_job job{op, mover_of(op, arguments), events,
                       event_writer::of(op.output, arguments.subspan(filter_operation::first_part)),
                       op.company == company::ignored ? nullptr : judge_company(op, events)};

  const unsigned threads = shared_.threads_for(size, filter_events_per_thread);
  const std::uint64_t piece_events = std::min(filter_piece_events, (size + threads - 1) / threads);
  const std::uint64_t num_pieces = (size + piece_events - 1) / piece_events;
  auto* pieces = pieces_.reserve<kept_piece>(threads, shared_.costs);
  std::atomic<std::uint64_t> next_piece = 0;
  std::atomic<std::uint32_t> turn = 0;  // The piece that may add to `result`.
  shared_.pool.run(threads, threads, [&](std::size_t thread) {
    kept_piece& kept = pieces[thread];
    for (std::uint64_t k = next_piece++; k < num_pieces; k = next_piece++) {
      const std::uint64_t first = op.first + (op.reverses ? num_pieces - 1 - k : k) * piece_events;
      const std::uint64_t end = std::min(first + piece_events, events.count);
      kept.size = kept.outside_sensor = 0;
      for (std::uint64_t at = first; at < end; at += block_events) {
        job.append_block(at, std::min<std::uint64_t>(block_events, end - at), kept);
      }
      for (std::uint32_t now = turn; now != static_cast<std::uint32_t>(k); now = turn)
        turn.wait(now);
      const std::uint64_t place = result.num_kept;
      result.num_kept += kept.size;
      result.tally.outside_sensor += kept.outside_sensor;
      ++turn;
      turn.notify_all();
      job.write(kept, place);
    }
  });
}

}  // namespace densefold::detail::cpu
