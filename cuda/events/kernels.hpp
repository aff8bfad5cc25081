#pragma once

// Each of these queues kernels. Events come in *chunks*, of which each block takes one *tile*.
// All pointers are to the device's memory.

#include <cstdint>

#include "core/event_math.hpp"
#include "cuda/runtime/gpu.hpp"
#include "cuda/runtime/sizes.hpp"

namespace densefold::detail::cuda {

inline constexpr unsigned events_per_thread = 8;
inline constexpr unsigned tile_events = events_per_thread * block_threads;

/// From 1 to 2^30 consecutive events.
struct event_chunk {
  event_reader events;
  std::uint64_t first_index = 0;  ///< Counted over all pushes.

  constexpr std::uint64_t tiles() const { return divide_up(events.count, tile_events); }
};

/// The members of `event_tally`, as indices.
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

/// What is carried from chunk to chunk, without the host's looking at it.
struct stream_state {
  event_clock clock;  ///< After the latest chunk.
  std::int64_t first_us = 0;
  std::uint64_t max_x = 0;
  std::uint64_t max_y = 0;
  std::uint64_t tally[tallied::kinds] = {};
  std::uint64_t first_faulty = UINT64_MAX;
  event_fault fault;  ///< What is wrong with `first_faulty`, after `describe_fault`.
};

/// Writes the clock before each tile and after the last, and moves the state's clock on. Clocks
/// after a fault may hold anything.
void find_tile_clocks(gpu& device, const event_chunk& chunk, const events::input_rules& rules,
                      stream_state* state, event_clock* tile_clocks);

/// Raises the state's `max_x` and `max_y`.
void find_extent(gpu& device, const event_chunk& chunk, stream_state* state);

/// One pass over a chunk, which adds its events to the cells of outputs [first_output, end_output).
/// A cell starts at 0, and is a count, a sum in two's complement, or a `latest_cell`.
struct scatter_pass {
  accumulate_operation op;
  const slice* slices = nullptr;
  std::uint64_t num_slices = 0;

  std::uint64_t first_output = 0;
  std::uint64_t end_output = 0;
  /// No event outside these times, or indices, adds to those outputs.
  interval keys;
  /// Whether to tally events and look for faults, as one pass over each chunk does.
  bool inspects = false;

  /// The outputs' planes follow one another from `first_slot`, and wrap around at `slots`.
  std::uint64_t* planes = nullptr;
  std::uint64_t slots = 0;
  std::uint64_t first_slot = 0;
};

/// Grows with the time, and is above 0.
constexpr std::uint64_t latest_cell(std::int64_t time_us) { return time_us + max_time_us + 1; }
constexpr std::int64_t time_in(std::uint64_t cell) {
  return static_cast<std::int64_t>(cell - 1) - max_time_us;
}

void scatter_events(gpu& device, const event_chunk& chunk, const scatter_pass& pass,
                    const event_clock* tile_clocks, stream_state* state);

/// Fills in the state's `fault`, if the first faulty event is in this chunk.
void describe_fault(gpu& device, const event_chunk& chunk, const accumulate_operation& op,
                    const event_clock* tile_clocks, stream_state* state);

/// The planes of consecutive outputs, which no later event can change.
struct closed_planes {
  const std::uint64_t* cells = nullptr;
  const slice* slices = nullptr;
  std::uint64_t count = 0;
  /// `latest`: the cells of all earlier outputs together. Updated. Null if these are all of them.
  std::uint64_t* carried = nullptr;
};

void finish_planes(gpu& device, const accumulate_operation& op, const closed_planes& planes,
                   void* output);

}  // namespace densefold::detail::cuda
