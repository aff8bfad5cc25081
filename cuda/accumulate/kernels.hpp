#pragma once

// The kernels that decode and accumulate events, and the structs that they take. Each function
// queues kernels on the work stream. Events come in *chunks*; each CUDA block takes one *tile* of a
// chunk. All pointers are to device memory.

#include <cstdint>

#include "base/host_device.hpp"
#include "cuda/runtime/gpu.hpp"
#include "cuda/runtime/sizes.hpp"
#include "dispatch/operations/event_math.hpp"
#include "dispatch/operations/evt_words.hpp"

namespace densefold::detail::cuda {

inline constexpr unsigned events_per_thread = 8;
inline constexpr unsigned tile_events = events_per_thread * block_threads;

/// From 1 to 2^28 consecutive events.
struct event_chunk {
  event_reader events;
  std::uint64_t first_index = 0;  ///< Counted over all pushes.
  bool starts_clock = false;      ///< No event or tick came before it.

  DENSEFOLD_HOST_DEVICE constexpr std::uint64_t tiles() const {
    return divide_up(events.count, tile_events);
  }
};

/// The members of `event_tally` that the rules count, as indices.
struct tallied {
  enum : unsigned {
    outside_sensor,
    outside_windows,
    odd_polarity,
    time_held,
    time_dropped,
    clock_restarts,
    kinds,
  };
};

/// An event's index, and its repaired time.
struct located_event {
  std::uint64_t index = 0;
  std::int64_t time_us = 0;
};

struct alignas(16) tile_start {
  event_clock clock;
  /// No stored time in the tile is behind the one before it, or too far ahead. It has 64 bits so
  /// that the struct has no padding, which compute-sanitizer would report as uninitialised.
  std::uint64_t is_sorted = 0;
};

/// Maps times to unsigned numbers in the same order. The earliest possible time becomes 0.
DENSEFOLD_HOST_DEVICE constexpr std::uint64_t unsigned_time(std::int64_t time_us) {
  return time_us ^ INT64_MIN;
}
constexpr std::int64_t signed_time(std::uint64_t time) { return time ^ INT64_MIN; }

/// The state that kernels carry from chunk to chunk, with no round trip to the host. It starts as
/// zeros, except for `first_faulty`.
struct stream_state {
  event_clock clock;  ///< After the latest chunk.
  std::int64_t first_us = 0;
  std::uint64_t max_t = 0;  ///< An `unsigned_time`.
  std::uint64_t max_x = 0;
  // A union keeps the state small, since it is often copied to the host. No pass needs both.
  union {
    std::uint64_t max_y = 0;
    std::uint64_t saturated;  ///< Written by `finish_planes`.
  };
  std::uint64_t tally[tallied::kinds] = {};
  std::uint64_t first_faulty = UINT64_MAX;
  event_fault fault;  ///< What is wrong with `first_faulty`, after `describe_fault`.
  evt_state words;
  std::uint64_t events_in_words = 0;  ///< The number of events in the latest `word_chunk`.
  located_event found;                ///< Written by `find_key`.
};

inline event_tally tally_of(const stream_state& state) {
  return {.outside_sensor = state.tally[tallied::outside_sensor],
          .outside_windows = state.tally[tallied::outside_windows],
          .odd_polarity = state.tally[tallied::odd_polarity],
          .time_held = state.tally[tallied::time_held],
          .time_dropped = state.tally[tallied::time_dropped],
          .clock_restarts = state.tally[tallied::clock_restarts],
          .saturated = state.saturated};
}

inline constexpr unsigned raw_words_per_thread = 16;
inline constexpr unsigned tile_words = raw_words_per_thread * block_threads;
inline constexpr unsigned max_summary_bytes = 48;

struct word_tile_start {
  evt_state words;
  unsigned first_event = 0;  ///< Counted from the start of the chunk.
};

/// From 1 to 2^28 consecutive raw words, at any alignment, with scratch for their tiles.
struct word_chunk {
  encoding format = encoding::evt3;
  const std::byte* first = nullptr;
  std::uint64_t count = 0;
  std::byte* summaries = nullptr;
  word_tile_start* tile_starts = nullptr;  ///< One for each tile, and one more for the end.

  DENSEFOLD_HOST_DEVICE constexpr std::uint64_t tiles() const {
    return divide_up(count, tile_words);
  }
};

/// 16 bytes and aligned, so that one store instruction writes it.
struct alignas(16) decoded_event {
  std::int64_t t;
  std::uint16_t x, y;
  std::uint32_t p;
};

/// Room for `count` of a `word_chunk`'s events, from its event `first` on.
struct decoded_range {
  std::uint64_t first = 0;
  std::uint64_t count = 0;
  decoded_event* events = nullptr;
};

/// Writes the chunk's `tile_starts`, and advances the state's `words`, except for their tally.
void find_word_tile_starts(gpu& device, const word_chunk& words, stream_state* state);

/// Decodes the `wanted` events. The call with `wanted.first == 0` also adds the whole chunk to the
/// tally in the state's `words`.
void decode_words(gpu& device, const word_chunk& words, const decoded_range& wanted,
                  stream_state* state);

/// Writes the start of each tile and the clock after the last, and advances the state's clock.
/// Clocks after a fault may hold anything.
void find_tile_starts(gpu& device, const event_chunk& chunk, const event_rules& rules,
                      stream_state* state, tile_start* tile_starts);

/// In a chunk of one tile and no fault, finds the first event whose key is `key` or more, and whose
/// index is `from_index` or more. If there is none, the index found is the chunk's end.
void find_key(gpu& device, const event_chunk& chunk, const accumulate_operation& op,
              std::uint64_t from_index, std::int64_t key, const tile_start* start,
              stream_state* state);

/// All the slices of an operation. A stream has just `open`, which stands for every open slice.
struct slice_list {
  const slice* all = nullptr;
  std::uint64_t size = 0;
  bool is_open = false;
  slice open{};

  DENSEFOLD_HOST_DEVICE constexpr const slice& operator[](std::uint64_t k) const {
    return is_open ? open : all[k];
  }
};

/// One pass over a chunk, which adds its events to the cells of outputs [first_output, end_output).
/// A cell starts at 0, and is a count, a sum in two's complement, or a `latest_cell`. A `recent`
/// plane has `depth` layers of those, the newest first.
struct scatter_pass {
  accumulate_operation op;
  const std::int32_t* table = nullptr;  ///< The remap's table.
  slice_list slices{};
  /// With open slices, each event from this index on is in all of them, and none is faulty.
  std::uint64_t from_index = 0;

  std::uint64_t first_output = 0;
  std::uint64_t end_output = 0;
  /// No event outside these times, or indices, adds to those outputs.
  interval keys{};
  /// Whether to tally events and look for faults. Exactly one pass over each chunk does.
  bool inspects = false;

  /// The outputs' planes follow one another from `first_slot`, and wrap around at `slots`.
  std::uint64_t* planes = nullptr;
  std::uint64_t slots = 0;
  std::uint64_t first_slot = 0;
};

/// A time as the value of a cell: later times are greater, and 0 is left to mean "no event".
DENSEFOLD_HOST_DEVICE constexpr std::uint64_t latest_cell(std::int64_t time_us) {
  return time_us + max_time_us + 1;
}
DENSEFOLD_HOST_DEVICE constexpr std::int64_t time_in(std::uint64_t cell) {
  return static_cast<std::int64_t>(cell - 1) - max_time_us;
}

void scatter_events(gpu& device, const event_chunk& chunk, const scatter_pass& pass,
                    const tile_start* tile_starts, stream_state* state);

/// Fills in the state's `fault`, if the first faulty event is in this chunk.
void describe_fault(gpu& device, const event_chunk& chunk, const accumulate_operation& op,
                    const tile_start* tile_starts, stream_state* state);

/// The planes of consecutive outputs, which no later event can change.
struct closed_planes {
  const std::uint64_t* cells = nullptr;
  slice_list slices{};
  std::uint64_t first_output = 0;
  std::uint64_t count = 0;
  /// The combined cells of all earlier outputs, for accumulators that carry over. The kernel
  /// updates them. Null if there are no other outputs, except that `recent` always has them.
  std::uint64_t* carried = nullptr;
};

void finish_planes(gpu& device, const accumulate_operation& op, const closed_planes& planes,
                   stream_state* state, void* output);

/// `finish_weighted` of sums in two's complement.
void finish_sums(gpu& device, const std::uint64_t* sums, std::uint64_t count, std::int64_t span,
                 dtype type, void* output);

}  // namespace densefold::detail::cuda
