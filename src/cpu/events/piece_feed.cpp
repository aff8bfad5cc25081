#include "cpu/events/piece_feed.hpp"

#include <algorithm>
#include <memory>

namespace densefold::detail::cpu {
namespace {

constexpr std::uint64_t default_piece_events = 16384;
constexpr std::uint64_t max_piece_events = 1 << 20;
constexpr std::uint64_t pieces_per_thread = 4;
constexpr std::size_t relay_pieces = 3;

}  // namespace

piece_feed::piece_feed(resources& shared)
    : shared_(shared),
      piece_events_(shared.options.chunk_events != 0
                        ? std::min(shared.options.chunk_events, max_piece_events)
                        : default_piece_events),
      decoder_(shared) {}

// A thread is worth waking for a full round's share of events, or of output as costly.
unsigned piece_feed::useful_threads(std::uint64_t num_events, std::uint64_t output_bytes) const {
  constexpr std::uint64_t output_bytes_per_event = 32;
  const std::uint64_t work = num_events + output_bytes / output_bytes_per_event;
  return std::clamp<std::uint64_t>(work / (pieces_per_thread * piece_events_), 1,
                                   std::min(shared_.pool.size(), max_bands));
}

void piece_feed::begin(const accumulate_operation& op, const pixel_mover& mover,
                       unsigned num_threads) {
  stager_.begin(op, mover);
  decoder_.begin();
  round_pieces_ = num_threads == 1 ? 1 : num_threads * pieces_per_thread;
  drafts_ = draft_scratch_.reserve<draft>(2 * round_pieces_, shared_.costs);
  staging_ =
      staging_scratch_.reserve<std::int32_t>(4 * round_pieces_ * piece_events_, shared_.costs);
  staged_ = {};
}

void piece_feed::lend(const input& in) {
  is_raw_ = is_raw(in.encoding);
  if (is_raw_) decoder_.attach(in);
  start_block(is_raw_ ? event_reader{} : reader_of(in));
}

void piece_feed::start_block(const event_reader& events) {
  stager_.start_block(events);
  block_size_ = events.count;
  block_staged_ = 0;
}

/// Makes a piece of the next round from the block's events that begin at `first`.
draft& piece_feed::assign_draft(std::size_t index, std::uint64_t first) {
  const std::size_t slot = side_ * round_pieces_ + index;
  draft& next = *std::construct_at(drafts_ + slot);
  next.cells = staging_ + 2 * slot * piece_events_;
  next.times = next.cells + piece_events_;
  next.first = first;
  next.size = std::min(piece_events_, block_size_ - first);
  return next;
}

std::span<draft> piece_feed::assign_drafts() {
  if (stager_.fault().kind != fault_kind::none) return {};
  if (is_raw_ && block_staged_ == block_size_) start_block(decoder_.next());
  std::size_t used = 0;
  for (std::uint64_t first = block_staged_; used < round_pieces_ && first < block_size_;
       first += piece_events_) {
    assign_draft(used++, first);
  }
  return {drafts_ + side_ * round_pieces_, used};
}

/// A piece that comes out short ends the round, since those after it no longer follow on.
std::span<draft> piece_feed::confirm(std::span<draft> drafts) {
  std::size_t num_confirmed = 0;
  for (draft& next : drafts) {
    const std::size_t assigned = next.size;
    stager_.confirm(next);
    block_staged_ += next.size;
    num_confirmed += next.size > 0 ? 1 : 0;
    if (next.size < assigned) break;
  }
  return drafts.first(num_confirmed);
}

/// Short rounds, since at each end of an input one of the two threads waits for a round.
std::span<draft> piece_feed::decode_and_stage() {
  std::size_t used = 0;
  while (used < std::min(round_pieces_, relay_pieces) && stager_.fault().kind == fault_kind::none) {
    if (block_staged_ == block_size_) start_block(decoder_.next_alone());
    if (block_size_ == 0) break;
    draft& next = assign_draft(used, block_staged_);
    stager_.write(next);
    used += confirm({&next, 1}).size();
  }
  return {drafts_ + side_ * round_pieces_, used};
}

void piece_feed::describe(outcome& result) const {
  result.tally = stager_.tally();
  result.fault = stager_.fault();
  result.words = decoder_.state();
}

}  // namespace densefold::detail::cpu
