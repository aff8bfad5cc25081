#pragma once

// Reading a block's tile of events.

#include <cstdint>

#include "cuda/events/kernels.hpp"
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

}  // namespace densefold::detail::cuda
