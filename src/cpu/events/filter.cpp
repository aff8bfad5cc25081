#include "cpu/events/filter.hpp"

#include <algorithm>
#include <atomic>

#include "cpu/events/column_block.hpp"
#include "cpu/events/filter_piece.hpp"
#include "cpu/prefetch.hpp"

namespace densefold::detail::cpu {
namespace {

constexpr std::uint64_t filter_events_per_thread = 4 * kept_piece::capacity;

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
      if (op.noise_filter == noise_filter::denoise) {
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
            is_real && op.passes_noise_filter(t, block.x[i], block.y[i], had_event);
      }
      if (is_real) latest[block.y[i] * width + block.x[i]] = t;
    }
  }
}

}  // namespace

const bool* filter_worker::apply_noise_filter(const filter_operation& op,
                                              const event_reader& events) {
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
  const piece_filter job(
      op, arguments, in,
      op.noise_filter == noise_filter::none ? nullptr : apply_noise_filter(op, events));

  const unsigned threads = shared_.threads_for(size, filter_events_per_thread);
  const std::uint64_t piece_events = std::min(kept_piece::capacity, (size + threads - 1) / threads);
  const std::uint64_t num_pieces = (size + piece_events - 1) / piece_events;
  auto* pieces = pieces_.reserve<kept_piece>(threads, shared_.costs);
  std::atomic<std::uint64_t> next_piece = 0;
  std::atomic<std::uint32_t> turn = 0;  // The piece that may add to `result`.
  shared_.pool.run(threads, threads, [&](std::size_t thread) {
    kept_piece& kept = pieces[thread];
    for (std::uint64_t k = next_piece++; k < num_pieces; k = next_piece++) {
      const std::uint64_t first = op.first + (op.reverses ? num_pieces - 1 - k : k) * piece_events;
      job.read(first, std::min(first + piece_events, events.count), kept);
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
