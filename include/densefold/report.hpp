#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "densefold/version.hpp"

#pragma GCC visibility push(default)
namespace densefold {

struct copy_tally {
  std::uint64_t copies = 0;
  std::uint64_t bytes = 0;
};

/// What a call cost, besides time.
struct call_costs {
  copy_tally to_device{};  ///< To a GPU, or to memory shared with the backend's process.
  copy_tally to_host{};
  std::uint64_t allocations = 0;    ///< Outputs and scratch alike. Zero for a warm `_into` call.
  std::uint64_t scratch_bytes = 0;  ///< Working memory that the call used and the context keeps.
  std::uint64_t launches = 0;       ///< GPU kernels, or rounds of work given to the CPU's threads.
  std::uint64_t waits = 0;          ///< Times that the host waited for a GPU, or another process.
  /// Scratch that a GPU had no room for, and that its kernels used over the bus. That is slow.
  std::uint64_t spilled_bytes = 0;
};

/// Events that did not reach the output as they were. One event may be counted more than once.
struct event_tally {
  std::uint64_t outside_sensor = 0;   ///< Dropped for their coordinates.
  std::uint64_t outside_windows = 0;  ///< Before, between or after the windows.
  std::uint64_t odd_polarity = 0;     ///< Polarity other than -1, 0 or 1. Read as ON if positive.
  /// Stepped back, and were given a later time: under `convention::rvt`, or since they came too
  /// late for a window that a live stream had handed over.
  std::uint64_t time_held = 0;
  std::uint64_t time_dropped = 0;    ///< Jumped back, under `on_time_jump::drop`.
  std::uint64_t clock_restarts = 0;  ///< Jumped back, under `on_time_jump::restart`.
  /// Left out of a frame since their cell was full. Only if the caller named the frames' type.
  std::uint64_t saturated = 0;
  std::uint64_t time_reordered = 0;  ///< Stepped back, and landed by their own time.

  bool operator==(const event_tally&) const = default;
};

/// The half-open range [begin, end).
struct interval {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  bool operator==(const interval&) const = default;
};

/// What a call did.
struct report {
  /// The backend that ran: never "auto". In another process, "remote:" and the name that it serves.
  std::string_view backend{};
  call_costs costs{};
  event_tally events{};
  /// For each item of an event tensor's first axis, its microseconds, or its indices when slicing
  /// by count. A voxel bin lists the times from its centre up to that of the next.
  std::vector<interval> windows{};
};

}  // namespace densefold
#pragma GCC visibility pop
