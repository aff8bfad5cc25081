#pragma once

#include <cstdint>

#include "cuda/runtime/kernel.cuh"
#include "cuda/whole/kernels.hpp"

namespace densefold::detail::cuda {

struct epoch_key {
  std::int64_t epoch;
  std::uint32_t place;
};

/// A slot stores no key, which might not fit a word: that of any event in it stands for it.
/// `PlaceOf` gives an event's place from its index.
template <class PlaceOf>
struct epoch_index {
  const epoch_table& table;
  const field_reader& times;
  PlaceOf place_of;

  __device__ std::int64_t epoch_of(std::uint64_t i) const {
    return (times[i] - times[0]) / table.epoch_us;
  }

  /// The slot of event i, whose `first` it lowers.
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

  /// In a later kernel. An empty slot if there are no such events.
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

template <class PlaceOf>
__device__ epoch_index<PlaceOf> index_by(const epoch_table& table, const field_reader& times,
                                         PlaceOf place_of) {
  return {table, times, place_of};
}

}  // namespace densefold::detail::cuda
