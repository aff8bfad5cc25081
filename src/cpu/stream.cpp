#include "cpu/stream.hpp"

#include <algorithm>
#include <memory>

namespace densefold::detail::cpu {

void stream_engine::begin(const accumulation& job) {
  const accumulate_operation& op = job.op;
  slices_ = {slice_scratch_.reserve<slice>(op.slots, shared_.costs), op.slots};
  job_ = job;
  job_.slices = slices_;
  const unsigned threads = feed_.useful_threads(INT64_MAX, 0);
  feed_.begin(op, job.mover, threads);
  bands_ = {band_scratch_.reserve<band_state>(threads, shared_.costs), threads};
  for (unsigned i = 0; i < threads; ++i) {
    std::construct_at(&bands_[i], band::of(i, threads, op.cells()));
  }
  num_opened_ = num_closed_ = num_taken_ = 0;
}

void stream_engine::push(const input& in) {
  constexpr std::uint64_t raw_bytes_per_event = 3;
  const std::uint64_t size =
      is_raw(in.encoding) ? in.parts[0].size_bytes / raw_bytes_per_event : in.events.count;
  input_threads_ = feed_.useful_threads(size, 0);
  feed_.attach(in);
  band_threads_ = feed_.is_pipelined(input_threads_) ? 1 : input_threads_;
}

/// Calls `run(bands)`. A single thread gets one band of all cells, and so skips `select_band`.
template <class Runner>
void stream_engine::with_bands(unsigned num_threads, const Runner& run) {
  const bool is_wide = bands_[0].is_wide;
  const auto is_alike = [&](const band_state& each) { return each.is_wide == is_wide; };
  if (num_threads > 1 || !std::ranges::all_of(bands_, is_alike)) return run(bands_);
  band_state everything{band::of(0, 1, job_.op.cells()), is_wide};
  run(std::span(&everything, 1));
  for (band_state& each : bands_) each.is_wide = everything.is_wide;
}

template <class Action>
void stream_engine::for_each_band(unsigned num_threads, const Action& action) {
  with_bands(num_threads, [&](std::span<band_state> bands) {
    shared_.pool.run(num_threads, bands.size(), [&](std::size_t i) { action(bands[i]); });
  });
}

unsigned stream_engine::threads_for_a_slice() const {
  constexpr std::uint64_t small_bytes = 256 << 10;
  const std::uint64_t size_bytes = job_.output.size_bytes / job_.op.slots;
  if (size_bytes <= small_bytes) return 1;
  // Opening a slice of counts only clears it. That is best done by the threads that will add to it.
  if (job_.op.accumulator == accumulator::count) return band_threads_;
  return std::max(feed_.useful_threads(0, size_bytes), input_threads_);
}

void stream_engine::step(const open_step& next, outcome&) {
  const std::uint64_t k = num_opened_++;
  slices_[k % slices_.size()] = next.opened;
  if (k == 0) store_ = &stores_.begin(job_, shared_.costs);
  for_each_band(threads_for_a_slice(), [&](band_state& mine) { store_->open(mine, k); });
}

void stream_engine::step(const close_step&, outcome&) {
  const std::uint64_t k = num_closed_++;
  // Counts are kept in the output itself, so there is nothing to finish.
  if (job_.op.accumulator == accumulator::count) return;
  for_each_band(threads_for_a_slice(), [&](band_state& mine) { store_->close(mine, k); });
}

void stream_engine::step(const tick_step& next, outcome&) { feed_.rules().tick(next.now_us); }

void stream_engine::step(const take_step& next, outcome& result) {
  do {
    std::uint64_t end_index = num_taken_;
    for (const staged_chunk& each : feed_.staged()) {
      const std::size_t before = each.count_before(job_.op.axis, next.until);
      end_index = std::max(end_index, each.first_index + before);
      if (before == each.size) continue;

      const unsigned threads = end_index - num_taken_ > each.size / 8 ? band_threads_ : 1;
      for_each_band(threads, [&](band_state& mine) { add_until(mine, end_index); });
      num_taken_ = end_index;
      result.position = {num_taken_, true, each.base_us + each.times[before]};
      result.fault = {};
      return;
    }
    with_bands(band_threads_, [&](std::span<band_state> bands) {
      feed_.advance(input_threads_, bands.size(),
                    [&](std::size_t i) { add_until(bands[i], end_index); });
    });
    num_taken_ = end_index;
  } while (!feed_.staged().empty());
  const event_clock& clock = feed_.rules().clock();
  result.position = {num_taken_, false, clock.latest_us, clock.shift_us};
  feed_.describe(result);
}

/// Adds the staged events from the first that is not yet taken.
void stream_engine::add_until(band_state& mine, std::uint64_t end_index) const {
  for (const staged_chunk& each : feed_.staged()) {
    const std::size_t begin = each.count_before_index(num_taken_);
    const std::size_t end = each.count_before_index(end_index);
    for (std::uint64_t k = num_closed_; k < num_opened_; ++k) {
      store_->add_own(mine, k, each, begin, end);
    }
  }
}

}  // namespace densefold::detail::cpu
