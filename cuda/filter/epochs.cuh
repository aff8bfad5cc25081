#pragma once

// The hash table in which the noise filters look up an event's recent neighbours.

#include <cstdint>

#include "cuda/runtime/kernel.cuh"
#include "dispatch/operations/event_math.hpp"

namespace densefold::detail::cuda {

/// The indices of the first and last events that have one key, or -1 while there are none.
struct epoch_slot {
  std::int32_t first;
  std::int32_t last;
};

/// Finds an event's recent neighbours without sorting. Time is cut into *epochs* as long as the
/// greatest age that matters, so all neighbours are in the event's own epoch or the one before. The
/// table has a slot for each pair of an epoch and a *place*, or pixel, that has events.
struct epoch_table {
  epoch_slot* slots = nullptr;
  std::uint64_t size = 0;
  std::int64_t epoch_us = 1;

  DENSEFOLD_HOST_DEVICE static std::uint64_t size_for(std::uint64_t num_events) {
    std::uint64_t size = 2;
    while (size <= num_events + num_events / 2) size *= 2;
    return size;
  }
};

struct epoch_key {
  std::int64_t epoch;
  std::uint32_t place;
};

/// Inserts into an `epoch_table`, and looks up in it. A key might not fit one word, so slots store
/// none: it is computed from any event in the slot. `PlaceOf` maps an event's index to its place.
template <class Times, class PlaceOf>
struct epoch_index {
  const epoch_table& table;
  const Times& times;
  PlaceOf place_of;

  __device__ std::int64_t epoch_of(std::uint64_t i) const {
    return (times[i] + max_time_us) / table.epoch_us;
  }

  /// Inserts event i, lowers its slot's `first` to i, and returns the slot.
  __device__ epoch_slot& enter(std::int32_t i, std::uint32_t place) const {
    const epoch_key key{epoch_of(i), place};
    for (std::uint64_t probe = hash(key);; ++probe) {
      epoch_slot& slot = table.slots[probe & (table.size - 1)];
      const std::int32_t member = atomicCAS(&slot.first, -1, i);
      if (member >= 0 && !has_key(member, key)) continue;
      if (member > i) atomicMin(&slot.first, i);
      return slot;
    }
  }

  /// Call it only in a later kernel than `enter`. Returns an empty slot if no event has this key.
  __device__ epoch_slot find(epoch_key key) const {
    for (std::uint64_t probe = hash(key);; ++probe) {
      const epoch_slot slot = table.slots[probe & (table.size - 1)];
      if (slot.first < 0 || has_key(slot.first, key)) return slot;
    }
  }

  __device__ bool has_key(std::int32_t i, epoch_key key) const {
    return place_of(i) == key.place && epoch_of(i) == key.epoch;
  }

  __device__ static std::uint64_t hash(epoch_key key) {
    constexpr std::uint64_t golden = 0x9E37'79B9'7F4A'7C15;
    const std::uint64_t mixed =
        (static_cast<std::uint64_t>(key.epoch) * golden + key.place) * golden;
    return (mixed ^ mixed >> 29) * golden >> 32;
  }
};

template <class Times, class PlaceOf>
__device__ epoch_index<Times, PlaceOf> index_by(const epoch_table& table, const Times& times,
                                                PlaceOf place_of) {
  return {table, times, place_of};
}

}  // namespace densefold::detail::cuda
