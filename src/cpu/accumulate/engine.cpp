#include "cpu/accumulate/engine.hpp"

#include <memory>

#include "base/cancellation.hpp"

namespace densefold::detail::cpu {

void accumulate_engine::begin(const accumulate_operation& op, buffers arguments) {
  job_ = {op, arguments[accumulate_operation::slices].as<const slice>(),
          arguments[accumulate_operation::output], mover_of(op, arguments)};
  tally_of_runs_.reset();
  if (op.slots > 0) return stream_.begin(job_);

  const unsigned threads = feed_.useful_threads(op.expected_events, job_.output.size_bytes);
  if (threads > 1) touch_output(threads);
  feed_.begin(op, job_.mover, threads);
  const cell_store& store = stores_.begin(job_, shared_.costs);
  sweeps_ = {sweep_scratch_.reserve<band_sweep>(threads, shared_.costs), threads};
  for (unsigned i = 0; i < threads; ++i) {
    std::construct_at(&sweeps_[i], job_, store, band::of(i, threads, op.cells()));
  }
}

/// Bands interleave, so on new memory every thread would fault on each huge page, and the kernel
/// would clear it once for each.
void accumulate_engine::touch_output(unsigned num_threads) {
  const buffer& output = job_.output;
  shared_.pool.run(num_threads, output.size_bytes / huge_page_bytes,
                   [&](std::size_t page) { output.data[page * huge_page_bytes] = {}; });
}

std::optional<event_tally> accumulate_engine::try_runs(const event_reader& events) {
  switch (job_.op.accumulator) {
    case accumulator::count:
      return runs_.try_job(job_, events, sweeps_.size(), feed_.piece_events());
    case accumulator::weighted:
    case accumulator::net:
      return shares_.try_job(job_, events, sweeps_.size(), feed_.piece_events());
    default: return std::nullopt;
  }
}

void accumulate_engine::push(const input& in) {
  if (job_.op.slots > 0) return stream_.lend(in);
  if (sweeps_.size() > 1 && job_.op.is_one_push && !is_raw(in.encoding)) {
    tally_of_runs_ = try_runs(reader_of(in));
    if (tally_of_runs_) return;
  }
  feed_.lend(in);
  do {
    throw_if_cancelled();
    feed_.advance(sweeps_.size(), sweeps_.size(), [&](std::size_t i) {
      for (const piece& next : feed_.staged()) sweeps_[i].take(next);
    });
  } while (!feed_.staged().empty());
}

void accumulate_engine::finish(outcome& result) {
  feed_.describe(result);
  if (tally_of_runs_) {
    result.tally = *tally_of_runs_;
    return;
  }
  if (result.fault.kind != fault_kind::none) return;
  shared_.pool.run(sweeps_.size(), sweeps_.size(), [&](std::size_t i) { sweeps_[i].finish(); });
  result.tally.outside_windows = sweeps_[0].outside_windows();
  result.tally.saturated = stores_.saturated();
}

}  // namespace densefold::detail::cpu
