#pragma once

// How a CUDA block loads its tile of events and repairs their times.

#include <cstdint>

#include "cuda/accumulate/kernels.hpp"
#include "cuda/runtime/kernel.cuh"

namespace densefold::detail::cuda {

/// A thread's values of one field, *striped*: number i is of the event at `striped_place(i)`.
/// Neighbouring lanes thus read neighbouring events.
using striped_values = std::int64_t[events_per_thread];

__device__ inline unsigned striped_place(unsigned i) { return i * block_threads + threadIdx.x; }

class tile {
 public:
  __device__ explicit tile(const event_chunk& chunk)
      : first_(blockIdx.x * tile_events),
        size_(portable::min(static_cast<unsigned>(chunk.events.count) - first_,
                            unsigned{tile_events})) {}

  /// Within the chunk.
  __device__ unsigned first() const { return first_; }
  __device__ unsigned size() const { return size_; }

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

  unsigned first_;
  unsigned size_;
};

// Time repair is a parallel scan. The effect of a range of events on a clock is itself an
// `event_clock`: the one that they would leave if the shift before them were 0 and no time had been
// seen.

/// Sums overflow only at or after a fault, where their value no longer matters.
__device__ inline std::int64_t wrapping_sum(std::uint64_t a, std::uint64_t b) {
  return static_cast<std::int64_t>(a + b);
}

/// Whether `t` is more than `limit_us` after `earlier_us`, which it must not be before.
__device__ inline bool is_further_ahead(std::uint64_t t, std::uint64_t earlier_us,
                                        std::uint64_t limit_us) {
  return t - earlier_us > limit_us;
}

/// Combines the effects of two consecutive ranges. Associative, but not commutative.
struct chain_clocks {
  __device__ event_clock operator()(const event_clock& first, const event_clock& second) const {
    return {portable::max(first.latest_us, wrapping_sum(second.latest_us, first.shift_us)),
            second.previous_us, wrapping_sum(first.shift_us, second.shift_us)};
  }
};

/// Whether `advance` is safe from overflow on this clock. Only a fault makes a clock invalid.
__device__ inline bool is_valid_clock(const event_clock& clock) {
  return is_valid_time(clock.latest_us) && is_valid_time(clock.previous_us) &&
         is_valid_time(wrapping_sum(clock.previous_us, clock.shift_us));
}

/// Whether a tile's repaired times are just its stored ones, shifted: none is held, dropped or
/// faulty, and the clock does not restart. Nearly every tile of a real recording is like this.
__device__ inline bool needs_no_repair(const tile_start& start, const event_clock& after) {
  const event_clock& before = start.clock;
  return start.is_sorted != 0 && is_valid_clock(before) && is_valid_clock(after) &&
         before.latest_us == before.previous_us + before.shift_us;
}

/// A tile's times, in shared memory. They are loaded striped, and repaired in CUB's *blocked*
/// arrangement: thread n has the segment of places that starts at n * events_per_thread.
class tile_times {
 public:
  /// The gap after each segment avoids bank conflicts.
  __device__ std::int64_t& operator[](unsigned place) {
    return slots_[place + place / events_per_thread];
  }

  __device__ static unsigned blocked_place(unsigned i) {
    return threadIdx.x * events_per_thread + i;
  }

  /// Called by the whole block. `previous_us` is the stored time before the tile, and matters only
  /// in thread 0. Returns the stored time before the thread's segment.
  __device__ __forceinline__ std::int64_t load(const tile& events, const field_reader& field,
                                               std::int64_t previous_us) {
    striped_values loaded;
    events.load(field, loaded);
#pragma unroll
    for (unsigned i = 0; i < events_per_thread; ++i) (*this)[striped_place(i)] = loaded[i];
    __syncthreads();
    return threadIdx.x == 0 ? previous_us : (*this)[blocked_place(0) - 1];
  }

  __device__ __forceinline__ bool is_segment_sorted(std::int64_t previous_us,
                                                    const event_rules& rules) {
    bool is_sorted = true;
#pragma unroll
    for (unsigned i = 0; i < events_per_thread; ++i) {
      const std::int64_t t = (*this)[blocked_place(i)];
      is_sorted &= t >= previous_us && !is_further_ahead(t, previous_us, rules.max_gap_us);
      previous_us = t;
    }
    return is_sorted;
  }

  /// What the thread's segment does to a clock.
  __device__ __forceinline__ event_clock summarise_segment(std::int64_t previous_us,
                                                           const event_rules& rules) {
    const bool restarts = rules.time_jump == events::on_time_jump::restart;
    event_clock summary{INT64_MIN, previous_us, 0};
#pragma unroll
    for (unsigned i = 0; i < events_per_thread; ++i) {
      const std::int64_t t = (*this)[blocked_place(i)];
      const std::int64_t backstep =
          wrapping_sum(summary.previous_us, 0 - static_cast<std::uint64_t>(t));
      const std::int64_t shift = restarts && backstep > rules.max_backstep_us ? backstep : 0;
      summary = chain_clocks{}(summary, {wrapping_sum(t, shift), t, shift});
    }
    return summary;
  }

 private:
  std::int64_t slots_[tile_events + block_threads];
};

}  // namespace densefold::detail::cuda
