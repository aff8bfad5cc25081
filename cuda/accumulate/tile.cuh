#pragma once

// How a CUDA block loads a tile of events: any tile, and one of a planned slice.

#include <cstdint>
#include <type_traits>

#include "cuda/accumulate/kernels.hpp"
#include "cuda/runtime/kernel.cuh"

namespace densefold::detail::cuda {

/// A thread's values of one field, *striped*: number i is of the event at `striped_place(i)`.
/// Neighbouring lanes thus read neighbouring events.
using striped_values = std::int64_t[events_per_thread];

__device__ inline unsigned striped_place(unsigned i) { return i * block_threads + threadIdx.x; }

class tile {
 public:
  /// The events from `first` on, as far as a tile or `end` goes.
  __device__ tile(std::uint64_t first, std::uint64_t end)
      : first_(first), size_(portable::min(end - first, std::uint64_t{tile_events})) {}

  __device__ std::uint64_t first() const { return first_; }
  __device__ unsigned size() const { return size_; }
  __device__ bool has(unsigned i) const { return striped_place(i) < size_; }
  __device__ std::uint64_t index_of(unsigned i) const { return first_ + striped_place(i); }

  /// Places past the end repeat the last event. Choosing the type once, rather than for each
  /// value as `field_reader` does, lets all the loads be in flight together.
  __device__ __forceinline__ void load(const field_reader& field, striped_values& values) const {
    // NOLINTBEGIN(bugprone-branch-clone): the branches differ in type
    switch (field.type) {
      case dtype::int64: return load_as<std::int64_t>(field, values);
      case dtype::int32: return load_as<std::int32_t>(field, values);
      case dtype::int16: return load_as<std::int16_t>(field, values);
      case dtype::int8: return load_as<std::int8_t>(field, values);
      case dtype::uint64: return load_as<std::uint64_t>(field, values);
      case dtype::uint32: return load_as<std::uint32_t>(field, values);
      case dtype::uint16: return load_as<std::uint16_t>(field, values);
      default: return load_as<std::uint8_t>(field, values);
    }
    // NOLINTEND(bugprone-branch-clone)
  }

 private:
  template <class T>
  __device__ __forceinline__ void load_as(const field_reader& field, striped_values& values) const {
    const auto fill = [&](auto load_one) {
#pragma unroll
      for (unsigned i = 0; i < events_per_thread; ++i) {
        const std::uint64_t index = first_ + portable::min(striped_place(i), size_ - 1);
        values[i] = to_int64<T>(load_one(field.first + index * field.stride));
      }
    };
    if (field.stride == 0) {
      fill([](const std::byte*) { return T{0}; });
    } else if ((reinterpret_cast<std::uintptr_t>(field.first) | field.stride) % sizeof(T) == 0) {
      fill([](const std::byte* address) { return __ldg(reinterpret_cast<const T*>(address)); });
    } else {
      fill([](const std::byte* address) { return load_unaligned<T>(address); });
    }
  }

  std::uint64_t first_;
  unsigned size_;
};

/// A repaired time and whether its event was dropped, in the room of one time.
struct repaired_time {
  std::int64_t packed;

  __device__ static repaired_time of(std::int64_t time_us, bool dropped) {
    return {time_us * 2 + (dropped ? 1 : 0)};
  }
  __device__ std::int64_t time_us() const { return packed >> 1; }
  __device__ bool dropped() const { return (packed & 1) != 0; }
};

/// The repaired times of a sample that has been checked.
class sample_times {
 public:
  __device__ sample_times(const checked_samples& batch, std::uint64_t index)
      : field_(batch.samples[index].events.t),
        is_packed_(batch.repaired != nullptr && batch.findings[index].is_irregular != 0) {
    if (!is_packed_) return;
    const std::int64_t* const first = batch.repaired + batch.samples[index].first_event;
    field_ = {reinterpret_cast<const std::byte*>(first), sizeof *first, dtype::int64};
  }

  __device__ std::int64_t operator[](std::uint64_t i) const { return field_[i] >> int{is_packed_}; }
  __device__ bool is_dropped(std::uint64_t i) const {
    return is_packed_ && repaired_time{field_[i]}.dropped();
  }
  __device__ bool may_be_dropped() const { return is_packed_; }

  /// Returns a bit for each of the thread's events that is dropped.
  __device__ __forceinline__ unsigned load(const tile& events, striped_values& times) const {
    events.load(field_, times);
    unsigned dropped_bits = 0;
#pragma unroll
    for (unsigned i = 0; i < events_per_thread; ++i) {
      dropped_bits |= unsigned{is_packed_ && repaired_time{times[i]}.dropped()} << i;
      times[i] >>= int{is_packed_};
    }
    return dropped_bits;
  }

 private:
  field_reader field_;
  bool is_packed_;
};

/// Whether an event that is within a slice's range of indices is in the slice.
__device__ inline bool is_in(const planned_slice& own, std::int64_t time_us, std::uint64_t i) {
  return own.is_sorted || (!own.first.is_after(time_us, i) && own.end.is_after(time_us, i));
}

/// Calls `visit(i, time_us)` for the thread's share of a slice's events, except those that the
/// rules drop. The block is number `block` of the `num_blocks` that share them.
template <class Visitor>
__device__ __forceinline__ void for_each_event(const planned_slice& own, const sample_times& times,
                                               unsigned block, unsigned num_blocks,
                                               const Visitor& visit) {
  for (std::uint64_t i = own.first_event + std::uint64_t{block} * block_threads + threadIdx.x;
       i < own.end_event; i += std::uint64_t{num_blocks} * block_threads) {
    const std::int64_t time_us = times[i];
    if (is_in(own, time_us, i) && !times.is_dropped(i)) visit(i, time_us);
  }
}

/// A thread's striped events of one tile, and where they fall in a plane.
struct located_events {
  std::uint32_t cell[events_per_thread];  ///< `no_cell` if dropped, or not in the slice.
  unsigned on_bits = 0;
  striped_values times = {};

  __device__ bool is_on(unsigned i) const { return (on_bits >> i & 1) != 0; }
};

/// Counting the events of a sorted sample does not even read their times.
template <accumulator Kind>
__device__ __forceinline__ void locate_events(const tile& events, const accumulate_rule& rule,
                                              const device_sample& from, const sample_times& times,
                                              const planned_slice& own, located_events& located,
                                              bool is_before_map = false) {
  // One field at a time, in the room of the times, to spare registers.
  striped_values& values = located.times;
  events.load(from.events.x, values);
#pragma unroll
  for (unsigned i = 0; i < events_per_thread; ++i) {
    located.cell[i] = events.has(i) && is_inside(rule.sensor, values[i], 0) ? values[i] : no_cell;
  }
  events.load(from.events.y, values);
  const pixel_mover mover{
      rule.sensor, is_before_map ? remap{.flips_polarity = from.remap.flips_polarity} : from.remap,
      from.table};
#pragma unroll
  for (unsigned i = 0; i < events_per_thread; ++i) {
    located.cell[i] = mover.index_of(located.cell[i], values[i]);
  }
  events.load(from.events.p, values);
  const std::uint32_t pixels = mover.size().width * mover.size().height;
  located.on_bits = 0;
#pragma unroll
  for (unsigned i = 0; i < events_per_thread; ++i) {
    if (!mover.is_on(values[i])) continue;
    located.on_bits |= 1U << i;
    if (rule.channels == 2 && located.cell[i] != no_cell) located.cell[i] += pixels;
  }
  constexpr bool needs_times = Kind != accumulator::count && Kind != accumulator::net;
  if (!needs_times && own.is_sorted && !times.may_be_dropped()) return;
  const unsigned dropped_bits = times.load(events, located.times);
#pragma unroll
  for (unsigned i = 0; i < events_per_thread; ++i) {
    if ((dropped_bits >> i & 1) != 0 || !is_in(own, located.times[i], events.index_of(i))) {
      located.cell[i] = no_cell;
    }
  }
}

/// What an event adds to the plane of its slice. A `weighted` one also adds to the next plane.
template <accumulator Kind>
__device__ __forceinline__ std::uint64_t value_of(const planned_slice& own, bool off_is_negative,
                                                  std::int64_t time_us, bool on, bool is_for_next) {
  if constexpr (Kind == accumulator::count) {
    return 1;
  } else if constexpr (Kind == accumulator::net) {
    return on ? 1 : -1;
  } else if constexpr (Kind == accumulator::weighted) {
    const weight_pair weights =
        weights_of({.scale = own.scale, .span = own.span, .off_is_negative = off_is_negative},
                   own.edges, time_us, on);
    return is_for_next ? weights.next : weights.own;
  } else {
    return latest_cell(time_us);
  }
}

/// Each layer keeps the greater value and passes the lesser on, so the order of arrival does not
/// matter.
__device__ inline void add_to_ranking(std::uint64_t* cell, std::uint32_t depth,
                                      std::uint32_t layer_cells, std::uint64_t value) {
  for (std::uint32_t rank = 0; rank < depth && value != 0; ++rank, cell += layer_cells) {
    value = portable::min<std::uint64_t>(value, atomicMax(as_atomic(cell), value));
  }
}

/// Calls `visit` with the kind as a constant.
template <class Visitor>
void visit_accumulator(accumulator kind, const Visitor& visit) {
  using enum accumulator;
  // NOLINTBEGIN(bugprone-branch-clone): the branches differ in their constant
  switch (kind) {
    case count: return visit(std::integral_constant<accumulator, count>());
    case weighted: return visit(std::integral_constant<accumulator, weighted>());
    case latest: return visit(std::integral_constant<accumulator, latest>());
    case recent: return visit(std::integral_constant<accumulator, recent>());
    case net: return visit(std::integral_constant<accumulator, net>());
  }
  // NOLINTEND(bugprone-branch-clone)
}

}  // namespace densefold::detail::cuda
