#pragma once

#include <cstdint>
#include <optional>

#include "base/host_memory.hpp"
#include "cuda/accumulate/feed.hpp"
#include "cuda/accumulate/plane_ring.hpp"
#include "dispatch/backend.hpp"

namespace densefold::detail::cuda {

/// Accumulates a stream, step by step (dispatch/operations/stream_step.hpp). Each chunk is
/// inspected once, which tells the host its first fault and the clock at every tile. After that, a
/// step reads only the tiles whose events it takes.
class stream_engine {
 public:
  stream_engine(gpu& device, event_feed& feed, plane_ring& planes)
      : device_(device), feed_(feed), planes_(planes) {}

  /// Events are numbered from `first_index`, which lets tests reach 2^32.
  void begin(const accumulate_operation& op, const buffer& output, std::uint64_t first_index = 0);
  void push(const input& in);

  void step(const open_step& next, outcome& result);
  void step(const take_step& next, outcome& result);
  void step(const close_step& next, outcome& result);
  void step(const tick_step& next, outcome& result);

 private:
  bool load_chunk();
  std::uint64_t tile_of(std::uint64_t index) const;
  /// The chunk's events from the start of `tile` up to the index `end`.
  event_chunk tiles_from(std::uint64_t tile, std::uint64_t end) const;
  std::optional<located_event> find_pause(std::int64_t until);
  void take_until(std::uint64_t end);

  gpu& device_;
  event_feed& feed_;
  plane_ring& planes_;
  accumulate_operation op_;
  slice newest_slice_;
  std::uint64_t num_opened_ = 0;

  std::optional<event_clock> clock_;  ///< The clock after the current chunk.
  event_fault fault_;
  std::uint64_t saturated_ = 0;
  host_scratch start_scratch_;
  tile_start* tile_starts_ = nullptr;  ///< The host's copy.

  // Indices are counted over all pushes.
  event_chunk chunk_;
  std::uint64_t num_taken_ = 0;
  std::uint64_t first_in_open_ = 0;  ///< No open slice has an earlier event.
  std::uint64_t valid_end_ = 0;      ///< The chunk's end, or its first fault.
  std::optional<located_event> pause_;
};

}  // namespace densefold::detail::cuda
