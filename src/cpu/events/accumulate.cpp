#include "cpu/events/accumulate.hpp"

#include <algorithm>
#include <memory>

namespace densefold::detail::cpu {
namespace {

constexpr std::uint64_t default_piece_events = 16384;
constexpr std::uint64_t max_piece_events = 1 << 20;
constexpr std::uint64_t pieces_per_thread = 4;
/// Every band looks at every staged cell, so more than this gain little.
constexpr unsigned max_bands = 32;

/// A thread is worth waking for a full round's share of events, or of output as costly.
unsigned useful_threads(const accumulation& job, std::uint64_t piece_events, unsigned available) {
  constexpr std::uint64_t output_bytes_per_event = 32;
  const std::uint64_t work =
      job.op.expected_events + job.output.size_bytes / output_bytes_per_event;
  return std::clamp<std::uint64_t>(work / (pieces_per_thread * piece_events), 1,
                                   std::min(available, max_bands));
}

}  // namespace

void accumulate_engine::begin(const accumulate_operation& op, buffers arguments) {
  job_ = {op, arguments[accumulate_operation::slices].as<const slice>(),
          arguments[accumulate_operation::output]};
  stager_.begin(op);

  const std::uint64_t chosen = shared_.options.chunk_events;
  piece_events_ = chosen != 0 ? std::min(chosen, max_piece_events) : default_piece_events;
  const unsigned threads = useful_threads(job_, piece_events_, shared_.pool.size());
  round_pieces_ = threads == 1 ? 1 : threads * pieces_per_thread;
  drafts_ = draft_scratch_.reserve<draft>(2 * round_pieces_, shared_.costs);
  staging_ =
      staging_scratch_.reserve<std::int32_t>(4 * round_pieces_ * piece_events_, shared_.costs);

  const cell_store& store = begin_store();
  sweeps_ = {sweep_scratch_.reserve<band_sweep>(threads, shared_.costs), threads};
  for (unsigned i = 0; i < threads; ++i) {
    std::construct_at(&sweeps_[i], job_, store, band::of(i, threads, op.cells()));
  }
}

const cell_store& accumulate_engine::begin_store() {
  if (job_.op.accumulator == accumulator::weighted) {
    weights_.begin(job_, cell_scratch_, shared_.costs);
    return weights_;
  }
  if (job_.op.accumulator == accumulator::latest) {
    stamps_.begin(job_, cell_scratch_, shared_.costs);
    return stamps_;
  }
  counts_.begin(job_);
  return counts_;
}

void accumulate_engine::push(const input& in) {
  const event_reader events = reader_of(in);
  stager_.start_push(events);
  std::span<draft> staged;
  std::uint64_t num_staged = 0;
  for (std::size_t side = 0; stager_.fault().kind == fault_kind::none; side ^= 1) {
    const std::span<draft> drafts = assign_drafts(side, num_staged, events.count);
    if (staged.empty() && drafts.empty()) return;

    const std::size_t num_sweeps = staged.empty() ? 0 : sweeps_.size();
    shared_.pool.run(sweeps_.size(), num_sweeps + drafts.size(), [&](std::size_t task) {
      if (task >= num_sweeps) return stager_.write(drafts[task - num_sweeps]);
      for (const piece& next : staged) sweeps_[task].take(next);
    });

    staged = confirm(drafts);
    if (!staged.empty()) num_staged = staged.back().first + staged.back().size;
  }
}

/// Divides the next round's events, which begin at `first`, into pieces.
std::span<draft> accumulate_engine::assign_drafts(std::size_t side, std::uint64_t first,
                                                  std::uint64_t count) {
  const std::size_t first_slot = side * round_pieces_;
  std::size_t used = 0;
  for (; used < round_pieces_ && first < count; ++used, first += piece_events_) {
    draft& next = *std::construct_at(drafts_ + first_slot + used);
    next.cells = staging_ + 2 * (first_slot + used) * piece_events_;
    next.times = next.cells + piece_events_;
    next.first = first;
    next.size = std::min(piece_events_, count - first);
  }
  return {drafts_ + first_slot, used};
}

/// A piece that comes out short ends the round, since those after it no longer follow on.
std::span<draft> accumulate_engine::confirm(std::span<draft> drafts) {
  for (std::size_t i = 0; i < drafts.size(); ++i) {
    const std::size_t assigned = drafts[i].size;
    stager_.confirm(drafts[i]);
    if (drafts[i].size < assigned) return drafts.first(i + 1);
  }
  return drafts;
}

void accumulate_engine::finish(outcome& result) {
  result.fault = stager_.fault();
  if (result.fault.kind != fault_kind::none) return;
  shared_.pool.run(sweeps_.size(), sweeps_.size(), [&](std::size_t i) { sweeps_[i].finish(); });
  result.tally = stager_.tally();
  result.tally.outside_windows = sweeps_[0].outside_windows();
}

}  // namespace densefold::detail::cpu
