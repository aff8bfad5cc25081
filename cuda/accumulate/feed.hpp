#pragma once

#include <cstdint>
#include <optional>

#include "cuda/accumulate/kernels.hpp"
#include "cuda/runtime/gpu.hpp"
#include "cuda/runtime/uploader.hpp"
#include "dispatch/buffer.hpp"

namespace densefold::detail::cuda {

/// Turns pushes into chunks of events on the device, decoding those of raw words, and keeps what
/// kernels carry from chunk to chunk.
class event_feed {
 public:
  explicit event_feed(gpu& device) : device_(device), conveyor_(device) {}

  /// Its share of an operation's lasting memory.
  void arrange(arrangement& memory) { state_ = memory.take<stream_state>(1); }

  /// A stream's pushes vary in size, so it reserves scratch with room to spare.
  void begin(bool is_stream, std::uint64_t first_index = 0);

  /// `in` must stay valid until `next` gives nothing, or `stop`, and the work stream is done.
  void lend(const input& in);

  /// For the kernels that are queued until the next call.
  std::optional<event_chunk> next();

  /// Queues a chunk's first kernels, which find its clocks, its tallies and its first fault while
  /// they make `pass`. Then runs ahead.
  void inspect(const event_chunk& chunk, scatter_pass pass);

  void run_ahead() { conveyor_.run_ahead(); }
  void stop();

  /// Replaces the clock, or starts it, before the next chunk.
  void set_clock(const event_clock& clock);

  stream_state* state() const { return state_; }
  /// Room for the starts of any chunk of the lent input.
  tile_start* tile_starts() const { return tile_starts_; }
  std::uint64_t max_tile_starts() const { return divide_up(chunk_events_, tile_events) + 1; }

  /// Waits for the work stream, and returns the state that it left.
  const stream_state& read_state();

 private:
  void arrange_chunk(arrangement& memory, std::uint64_t items);
  std::optional<event_reader> next_events();
  std::optional<event_reader> next_decoded();

  gpu& device_;
  conveyor conveyor_;
  bool is_stream_ = false;
  stream_state* state_ = nullptr;
  stream_state host_state_;
  std::uint64_t events_seen_ = 0;
  bool has_clock_ = false;
  bool has_new_clock_ = false;
  event_clock new_clock_;

  encoding encoding_ = encoding::columns;
  event_format format_;
  std::uint64_t chunk_events_ = 0;
  tile_start* tile_starts_ = nullptr;

  word_run words_;  ///< The portion that is being decoded.
  decoded_event* decoded_ = nullptr;
  std::uint64_t events_in_words_ = 0;
  std::uint64_t events_decoded_ = 0;
};

}  // namespace densefold::detail::cuda
