#pragma once

#include <cstdint>
#include <optional>

#include "cuda/accumulate/kernels.hpp"
#include "cuda/runtime/gpu.hpp"
#include "cuda/runtime/uploader.hpp"
#include "dispatch/buffer.hpp"

namespace densefold::detail::cuda {

/// Turns pushes into chunks of events on the device, decoding raw words if need be. It also owns
/// the `stream_state` that kernels carry from chunk to chunk.
class event_feed {
 public:
  explicit event_feed(gpu& device) : device_(device), uploader_(device) {}

  /// Takes its part of the scratch that lasts for the whole operation.
  void arrange(arrangement& memory) { state_ = memory.take<stream_state>(1); }

  /// A stream's pushes vary in size, so it reserves scratch with room to spare.
  void begin(bool is_stream, std::uint64_t first_index = 0);

  /// `in` must stay valid until `next` returns nothing or `stop` is called, and after that until
  /// the work stream is done.
  void attach(const input& in);

  /// The next chunk, or nothing at the end. Valid for the kernels queued before the next call.
  std::optional<event_chunk> next();

  /// Queues the kernels that find a chunk's clocks, tallies and first fault, and that make `pass`
  /// on the way. Then starts the next uploads.
  void inspect(const event_chunk& chunk, scatter_pass pass);

  void run_ahead() { uploader_.run_ahead(); }
  void stop();

  /// Replaces the clock, or starts it, before the next chunk.
  void set_clock(const event_clock& clock);

  stream_state* state() const { return state_; }
  /// Has room for the tiles of any chunk of the attached input.
  tile_start* tile_starts() const { return tile_starts_; }
  std::uint64_t max_tile_starts() const { return divide_up(chunk_events_, tile_events) + 1; }

  /// Waits for the work stream, and returns the state that it left.
  const stream_state& read_state();

 private:
  void arrange_chunk(arrangement& memory, std::uint64_t items);
  std::optional<event_reader> next_events();
  std::optional<event_reader> next_decoded();

  gpu& device_;
  uploader uploader_;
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

  word_chunk words_;  ///< The words that are being decoded.
  decoded_event* decoded_ = nullptr;
  std::uint64_t events_in_words_ = 0;
  std::uint64_t events_decoded_ = 0;
};

}  // namespace densefold::detail::cuda
