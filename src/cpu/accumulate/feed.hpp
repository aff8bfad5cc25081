#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/host_memory.hpp"
#include "cpu/accumulate/chunk.hpp"
#include "cpu/accumulate/stage_kernels.hpp"
#include "cpu/decode/word_decoder.hpp"
#include "cpu/resources.hpp"
#include "dispatch/operations/event_math.hpp"

namespace densefold::detail::cpu {

/// A piece as one thread staged it, without knowing for certain what came before.
struct alignas(64) draft : piece {
  std::uint64_t first = 0;  ///< Within the block.
  std::int64_t assumed_latest_us = 0;
  event_tally tally{};
  bool is_regular = false;  ///< Nothing in it needs more than holding a time or dropping a pixel.
};

/// Applies the rules for awkward input. Any thread may draft a piece, with vectors; one thread then
/// confirms the drafts in order, and redoes the rare one that is irregular or assumed wrongly.
class stager {
 public:
  void begin(const accumulate_operation& op, const pixel_mover& mover);
  void start_block(const event_reader& events);
  void tick(std::int64_t now_us);

  /// Stages `out.size` events from `out.first`, into the arrays that `out` points to.
  void write(draft& out) const;

  /// Makes the next draft final. That shortens it if its times span too much, or hold a fault.
  void confirm(draft& next);

  const event_clock& clock() const { return clock_; }
  const event_tally& tally() const { return tally_; }
  const event_fault& fault() const { return fault_; }

 private:
  std::int64_t guess_latest_before(std::uint64_t first) const;
  void write_after(std::int64_t latest_us, draft& out) const;
  block_findings stage_block(std::uint64_t first, staged_events& block) const;
  bool hold_times(std::int32_t latest, const staged_events& block, event_tally& tally) const;
  void stage_one_by_one(draft& out);

  accumulate_operation op_;
  pixel_mover mover_;
  cell_rule rule_;        ///< By polarity as it is stored.
  cell_rule first_rule_;  ///< The same, unless cells are then to be moved.
  event_reader events_;
  std::optional<record_layout> records_;
  bool has_started_ = false;
  event_clock clock_;
  event_tally tally_;
  event_fault fault_;
  std::uint64_t num_confirmed_ = 0;
};

/// Stages an engine's input in rounds. While the bands take one round's pieces, whichever threads
/// are free stage the next. That evens out a band with a hot pixel.
class piece_feed {
 public:
  explicit piece_feed(resources& shared);

  /// How many of the pool's threads are worth waking, for events and for bytes of output.
  unsigned useful_threads(std::uint64_t num_events, std::uint64_t output_bytes) const;

  std::size_t piece_events() const { return piece_events_; }

  void begin(const accumulate_operation& op, const pixel_mover& mover, unsigned num_threads);

  /// `in` stays valid until an `advance` has left nothing staged.
  void lend(const input& in);

  /// Calls `use(i)` for each i below `num_uses`, after which the next pieces are the staged ones.
  /// There are none once the input is used up, or a fault comes next.
  template <class Use>
  void advance(unsigned num_threads, std::size_t num_uses, const Use& use) {
    if (staged_.empty()) num_uses = 0;
    side_ ^= 1;
    std::span<draft> next;
    if (is_relay(num_threads)) {
      shared_.pool.run(num_threads, num_uses + 1, [&](std::size_t task) {
        task < num_uses ? use(task) : void(next = decode_and_stage());
      });
    } else {
      const std::span<draft> drafts = assign_drafts();
      shared_.pool.run(num_threads, num_uses + drafts.size(), [&](std::size_t task) {
        task < num_uses ? use(task) : stager_.write(drafts[task - num_uses]);
      });
      next = confirm(drafts);
    }
    staged_ = next;
  }

  /// Whether one thread decodes and stages the input, for one other to use. Decoding costs about
  /// as much as accumulating, so two threads are then even, and neither has to divide its work.
  bool is_relay(unsigned num_threads) const { return is_raw_ && num_threads <= 2; }

  /// None is empty.
  std::span<const draft> staged() const { return staged_; }

  /// The rules' state, after the staged events.
  stager& rules() { return stager_; }

  /// Sets the tally, the fault and the decoder's state.
  void describe(outcome& result) const;

 private:
  std::span<draft> assign_drafts();
  draft& assign_draft(std::size_t index, std::uint64_t first);
  std::span<draft> confirm(std::span<draft> drafts);
  std::span<draft> decode_and_stage();
  void start_block(const event_reader& events);

  resources& shared_;
  std::size_t piece_events_;
  host_scratch staging_scratch_;
  host_scratch draft_scratch_;
  word_decoder decoder_;
  stager stager_;

  std::size_t round_pieces_ = 0;
  std::int32_t* staging_ = nullptr;
  draft* drafts_ = nullptr;  ///< Two rounds' worth, used by turns.
  std::size_t side_ = 0;
  std::span<draft> staged_;

  // The block is the whole input, or as much of raw words as is decoded at once.
  bool is_raw_ = false;
  std::uint64_t block_size_ = 0;
  std::uint64_t block_staged_ = 0;
};

}  // namespace densefold::detail::cpu
