#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/host_memory.hpp"
#include "cpu/decode/word_decoder.hpp"
#include "cpu/events/stager.hpp"
#include "cpu/resources.hpp"

namespace densefold::detail::cpu {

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
