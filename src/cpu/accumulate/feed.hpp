#pragma once

// Turns pushes into staged chunks. `stager` stages one chunk, and `event_feed` shares the chunks
// among threads.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "cpu/accumulate/chunk.hpp"
#include "cpu/accumulate/queue.hpp"
#include "cpu/accumulate/stage_kernels.hpp"
#include "cpu/decode/word_decoder.hpp"
#include "cpu/resources.hpp"
#include "dispatch/job/intake.hpp"

namespace densefold::detail::cpu {

/// A chunk that one thread staged on a guess of the latest time before it. Until it is confirmed,
/// its times are as they were stored.
struct alignas(64) speculative_chunk : staged_chunk {
  std::uint64_t first = 0;  ///< Its first event's index in the stager's input.
  std::int64_t assumed_latest_us = 0;
  event_tally tally{};
  /// Its steps in time are within the limits, and any event outside the sensor may be dropped.
  bool is_regular = false;
};

/// Applies the rules for awkward input. Any thread may stage a chunk speculatively, with vectors.
/// One thread then confirms the chunks in order, and redoes the rare one that is irregular or was
/// staged on a wrong guess.
class stager {
 public:
  explicit stager(intake& seen) : seen_(seen) {}

  void begin(const accumulate_rule& op, const pixel_mover& mover);
  void set_input(const event_reader& events);

  /// Stages `out.size` events from `out.first`, into the arrays that `out` points to.
  void stage(speculative_chunk& out) const;

  /// Makes the next chunk final. It is cut short if its times span too much, or hold a fault.
  void confirm(speculative_chunk& next);

 private:
  /// As staged times: the bounds of a chunk so far, and its clock, which is the latest time of all.
  struct staged_bounds {
    std::int32_t earliest = 0;
    std::int32_t latest = 0;
    std::int32_t clock = 0;
  };

  std::int64_t guess_latest_before(std::uint64_t first) const;
  void stage_after(std::int64_t latest_us, speculative_chunk& out) const;
  block_findings stage_block(std::uint64_t first, staged_events& block) const;
  bool check_steps(const staged_events& block, staged_bounds& bounds, event_tally& tally) const;
  void stage_one_by_one(speculative_chunk& out);

  intake& seen_;
  pixel_mover mover_;
  cell_rule rule_;        ///< For the stored polarity: any flip is built in.
  cell_rule first_rule_;  ///< `rule_`, or the `separable_rule` if pixels move afterwards.
  event_reader events_;
  std::optional<record_layout> records_;
};

/// Stages an input in rounds. While the bands accumulate one round's chunks, the free threads stage
/// the next round's. That balances the load when one band has a hot pixel.
class event_feed {
 public:
  event_feed(resources& shared, chunk_pool& pool, intake& seen)
      : shared_(shared), pool_(pool), seen_(seen), decoder_(shared), stager_(seen) {}

  void begin(const accumulate_rule& op, const pixel_mover& mover);

  /// The input stays valid until an `advance` has returned nothing.
  /// @{
  void attach(const event_reader& events, unsigned num_threads);
  void attach_words(const input& in, unsigned num_threads);
  /// @}

  /// Calls `use(i)` for each i below `num_uses`, and meanwhile stages the next chunks, none of
  /// which is empty. There are none once the input is used up, or a fault comes next.
  template <class Use>
  std::span<const speculative_chunk> advance(std::size_t num_uses, const Use& use) {
    pool_.reserve(chunks_.size(), shared_.costs);
    if (is_pipelined()) {
      std::span<const speculative_chunk> staged;
      shared_.pool.run(num_threads_, num_uses + 1, [&](std::size_t task) {
        task < num_uses ? use(task) : void(staged = decode_and_stage());
      });
      return staged;
    }
    const std::span<speculative_chunk> chunks = assign_chunks();
    shared_.pool.run(num_threads_, num_uses + chunks.size(), [&](std::size_t task) {
      task < num_uses ? use(task) : stager_.stage(chunks[task - num_uses]);
    });
    return confirm(chunks);
  }

  /// Whether one thread decodes and stages the input while one other accumulates it. Decoding costs
  /// about as much as accumulating, so two threads are then balanced without dividing either job.
  bool is_pipelined() const { return is_raw_ && num_threads_ <= 2; }

  const evt_state& words() const { return decoder_.state(); }

 private:
  std::span<speculative_chunk> assign_chunks();
  speculative_chunk& assign_chunk(std::size_t index, std::uint64_t first);
  std::span<speculative_chunk> confirm(std::span<speculative_chunk> chunks);
  std::span<speculative_chunk> decode_and_stage();
  void set_input(const event_reader& events);

  resources& shared_;
  chunk_pool& pool_;
  intake& seen_;
  word_decoder decoder_;
  stager stager_;
  std::vector<speculative_chunk> chunks_;  ///< Of one round.
  std::size_t num_counted_ = 0;            ///< The chunks whose scratch is counted in the costs.
  unsigned num_threads_ = 1;
  std::uint64_t next_chunk_events_ = 0;

  // The stager's input is the whole push or, for raw words, as many events as are decoded at once.
  bool is_raw_ = false;
  std::uint64_t input_size_ = 0;
  std::uint64_t input_staged_ = 0;
};

}  // namespace densefold::detail::cpu
