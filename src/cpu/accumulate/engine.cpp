#include "cpu/accumulate/engine.hpp"

#include <memory>

#include "base/cancellation.hpp"

namespace densefold::detail::cpu {

void accumulate_engine::begin(const accumulate_operation& op, buffers arguments) {
  job_ = {op, arguments[accumulate_operation::slices].as<const slice>(),
          arguments[accumulate_operation::output], mover_of(op, arguments)};
  segment_tally_.reset();
  if (op.slots > 0) return stream_.begin(job_);

  const unsigned threads = feed_.useful_threads(op.expected_events, job_.output.size_bytes);
  if (threads > 1) touch_output(threads);
  feed_.begin(op, job_.mover, threads);
  const cell_store& store = stores_.begin(job_, shared_.costs);
  bands_ = {band_scratch_.reserve<band_accumulator>(threads, shared_.costs), threads};
  for (unsigned i = 0; i < threads; ++i) {
    std::construct_at(&bands_[i], job_, store, band::of(i, threads, op.cells()));
  }
}

/// Faults in the output's pages, each on one thread. Bands interleave, so otherwise every thread
/// would fault on every huge page, and Linux would clear the page once for each thread.
void accumulate_engine::touch_output(unsigned num_threads) {
  const buffer& output = job_.output;
  shared_.pool.run(num_threads, output.size_bytes / huge_page_bytes,
                   [&](std::size_t page) { output.data[page * huge_page_bytes] = {}; });
}

std::optional<event_tally> accumulate_engine::try_segments(const event_reader& events) {
  switch (job_.op.accumulator) {
    case accumulator::count:
      return parallel_slices_.try_job(job_, events, bands_.size(), feed_.chunk_events());
    case accumulator::weighted:
    case accumulator::net:
      return private_planes_.try_job(job_, events, bands_.size(), feed_.chunk_events());
    default: return std::nullopt;
  }
}

void accumulate_engine::push(const input& in) {
  if (job_.op.slots > 0) return stream_.push(in);
  if (bands_.size() > 1 && job_.op.is_one_push && !is_raw(in.encoding)) {
    segment_tally_ = try_segments(reader_of(in));
    if (segment_tally_) return;
  }
  feed_.attach(in);
  do {
    throw_if_cancelled();
    feed_.advance(bands_.size(), bands_.size(), [&](std::size_t i) {
      for (const staged_chunk& next : feed_.staged()) bands_[i].take(next);
    });
  } while (!feed_.staged().empty());
}

void accumulate_engine::finish(outcome& result) {
  feed_.describe(result);
  if (segment_tally_) {
    result.tally = *segment_tally_;
    return;
  }
  if (result.fault.kind != fault_kind::none) return;
  shared_.pool.run(bands_.size(), bands_.size(), [&](std::size_t i) { bands_[i].finish(); });
  result.tally.outside_windows = bands_[0].outside_windows();
  result.tally.saturated = stores_.saturated();
}

}  // namespace densefold::detail::cpu
