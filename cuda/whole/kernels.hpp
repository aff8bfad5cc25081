#pragma once

// Each of these queues kernels, with a thread for each event or value. All pointers are to the
// device's memory.

#include <cstdint>

#include "cuda/runtime/gpu.hpp"
#include "dispatch/backend.hpp"

namespace densefold::detail::cuda {

/// `sums` start as 0.
void splat_events(gpu& device, const splatter& splat, std::uint64_t* sums);

/// What `epoch_table` knows of the events of one key: indices, or -1 while there are none.
struct epoch_slot {
  std::int32_t first;
  std::int32_t last;
};

/// Finds an event's recent neighbours without sorting. Time is cut into *epochs* as long as the
/// reach, so that they are all in its own epoch or the one before, and a hash table has a slot for
/// each place and epoch that has events.
struct epoch_table {
  epoch_slot* slots = nullptr;
  std::uint64_t size = 0;
  std::int64_t epoch_us = 1;

  static std::uint64_t size_for(std::uint64_t num_events) {
    std::uint64_t size = 2;
    while (size <= num_events + num_events / 2) size *= 2;
    return size;
  }
};

struct patch_job {
  patch_operation op;
  double unit = 1;  ///< The operation's.
  pixel_mover mover;
  event_reader events;
  epoch_table epochs;
  std::int32_t* links = nullptr;  ///< From each event to another of its slot.
  patch_sum* sums = nullptr;      ///< These and the sizes start as 0.
  std::uint32_t* group_sizes = nullptr;
};

void pair_events(gpu& device, const patch_job& job, void* output);

struct filter_totals {
  std::uint64_t kept;
  std::uint64_t outside_sensor;
};

struct filter_job {
  filter_operation op;
  pixel_mover mover;
  event_reader events;
  event_writer out;
  epoch_table epochs;              ///< If company matters.
  std::int16_t* places = nullptr;  ///< Of each event among those that its block keeps, or -1.
  std::uint64_t* block_starts = nullptr;
  filter_totals* totals = nullptr;  ///< Start as 0.
};

void filter_events(gpu& device, const filter_job& job);

/// For any finisher but `normalize`, which takes the two below.
void finish_values(gpu& device, const finish_operation& op, const void* input, void* output);
void find_moments(gpu& device, const finish_operation& op, const void* input, moments* tiles);
void normalize_values(gpu& device, const finish_operation& op, const normaliser& rule,
                      const void* input, void* output);

}  // namespace densefold::detail::cuda
