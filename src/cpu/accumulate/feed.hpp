#pragma once

// Turns pushes into staged chunks. `stager` stages one chunk, and `event_feed` shares the chunks
// among threads.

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

/// A chunk that one thread staged on a guess of the latest time before it.
struct alignas(64) speculative_chunk : staged_chunk {
  std::uint64_t first = 0;  ///< Its first event's index in the stager's input.
  std::int64_t assumed_latest_us = 0;
  event_tally tally{};
  /// It needed no repair other than holding times and dropping events outside the sensor.
  bool is_regular = false;
};

/// Applies the rules for awkward input. Any thread may stage a chunk speculatively, with vectors.
/// One thread then confirms the chunks in order, and redoes the rare one that is irregular or was
/// staged on a wrong guess.
class stager {
 public:
  void begin(const accumulate_operation& op, const pixel_mover& mover);
  void set_input(const event_reader& events);
  void tick(std::int64_t now_us);

  /// Stages `out.size` events from `out.first`, into the arrays that `out` points to.
  void stage(speculative_chunk& out) const;

  /// Makes the next chunk final. It is cut short if its times span too much, or hold a fault.
  void confirm(speculative_chunk& next);

  const event_clock& clock() const { return clock_; }
  const event_tally& tally() const { return tally_; }
  const event_fault& fault() const { return fault_; }

 private:
  std::int64_t guess_latest_before(std::uint64_t first) const;
  void stage_after(std::int64_t latest_us, speculative_chunk& out) const;
  block_findings stage_block(std::uint64_t first, staged_events& block) const;
  bool hold_times(std::int32_t latest, const staged_events& block, event_tally& tally) const;
  void stage_one_by_one(speculative_chunk& out);

  accumulate_operation op_;
  pixel_mover mover_;
  cell_rule rule_;        ///< For the stored polarity: any flip is built in.
  cell_rule first_rule_;  ///< `rule_`, or the `separable_rule` if pixels move afterwards.
  event_reader events_;
  std::optional<record_layout> records_;
  bool has_started_ = false;
  event_clock clock_;
  event_tally tally_;
  event_fault fault_;
  std::uint64_t num_confirmed_ = 0;
};

/// Stages an engine's input in rounds. While the bands accumulate one round's chunks, the free
/// threads stage the next round's. That balances the load when one band has a hot pixel.
class event_feed {
 public:
  explicit event_feed(resources& shared);

  /// How many of the pool's threads are worth waking, for events and for bytes of output.
  unsigned useful_threads(std::uint64_t num_events, std::uint64_t output_bytes) const;

  std::size_t chunk_events() const { return chunk_events_; }

  void begin(const accumulate_operation& op, const pixel_mover& mover, unsigned num_threads);

  /// `in` stays valid until an `advance` has left nothing staged.
  void attach(const input& in);

  /// Calls `use(i)` for each i below `num_uses`, after which the next chunks are the staged ones.
  /// There are none once the input is used up, or a fault comes next.
  template <class Use>
  void advance(unsigned num_threads, std::size_t num_uses, const Use& use) {
    if (staged_.empty()) num_uses = 0;
    side_ ^= 1;
    std::span<speculative_chunk> next;
    if (is_pipelined(num_threads)) {
      shared_.pool.run(num_threads, num_uses + 1, [&](std::size_t task) {
        task < num_uses ? use(task) : void(next = decode_and_stage());
      });
    } else {
      const std::span<speculative_chunk> chunks = assign_chunks();
      shared_.pool.run(num_threads, num_uses + chunks.size(), [&](std::size_t task) {
        task < num_uses ? use(task) : stager_.stage(chunks[task - num_uses]);
      });
      next = confirm(chunks);
    }
    staged_ = next;
  }

  /// Whether one thread decodes and stages the input while one other accumulates it. Decoding costs
  /// about as much as accumulating, so two threads are then balanced without dividing either job.
  bool is_pipelined(unsigned num_threads) const { return is_raw_ && num_threads <= 2; }

  /// The chunks of the current round. None is empty.
  std::span<const speculative_chunk> staged() const { return staged_; }

  /// The stager, in its state after the staged events.
  stager& rules() { return stager_; }

  /// Sets the tally, the fault and the decoder's state.
  void describe(outcome& result) const;

 private:
  std::span<speculative_chunk> assign_chunks();
  speculative_chunk& assign_chunk(std::size_t index, std::uint64_t first);
  std::span<speculative_chunk> confirm(std::span<speculative_chunk> chunks);
  std::span<speculative_chunk> decode_and_stage();
  void set_input(const event_reader& events);

  resources& shared_;
  std::size_t chunk_events_;
  host_scratch staging_scratch_;
  host_scratch chunk_scratch_;
  word_decoder decoder_;
  stager stager_;

  std::size_t round_chunks_ = 0;
  std::int32_t* staging_ = nullptr;
  speculative_chunk* chunks_ = nullptr;  ///< Two rounds of chunks, as a double buffer.
  std::size_t side_ = 0;
  std::span<speculative_chunk> staged_;

  // The stager's input is the whole push or, for raw words, as many events as are decoded at once.
  bool is_raw_ = false;
  std::uint64_t input_size_ = 0;
  std::uint64_t input_staged_ = 0;
};

}  // namespace densefold::detail::cpu
