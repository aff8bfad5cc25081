/// CUDA's built-in variables and device functions, with the overloads that nvcc has and no others.
#pragma once

#include <concepts>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "cuda_emulator/hooks.hpp"

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

namespace cuda_emulator {

template <class value>
concept atomic_integer = std::same_as<value, int> || std::same_as<value, unsigned> ||
                         std::same_as<value, unsigned long long>;

template <class value>
concept ordered_atomic_integer = atomic_integer<value> || std::same_as<value, long long>;

template <std::integral value>
value shuffle(unsigned mask, value mine, unsigned source_lane) {
  const std::uint64_t* values = warp_exchange(mask, static_cast<std::uint64_t>(mine));
  if ((mask >> source_lane & 1) == 0) fail("a shuffle reads a lane outside its mask");
  return static_cast<value>(values[source_lane]);
}

/// Relaxed, as on the device, so that ThreadSanitizer infers no ordering from it.
template <class value, class predicate>
value replace_if(value* cell, value candidate, predicate is_better) {
  value old = __atomic_load_n(cell, __ATOMIC_RELAXED);
  while (is_better(old) && !__atomic_compare_exchange_n(cell, &old, candidate, true,
                                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
  return old;
}

}  // namespace cuda_emulator

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names.

inline void __syncthreads(unsigned line = __builtin_LINE()) { cuda_emulator::block_barrier(line); }

inline unsigned __ballot_sync(unsigned mask, int predicate) {
  const std::uint64_t* votes = cuda_emulator::warp_exchange(mask, predicate != 0);
  unsigned ballot = 0;
  for (unsigned lane = 0; lane < cuda_emulator::warp_size; ++lane) {
    ballot |= static_cast<unsigned>(votes[lane] & 1) << lane;
  }
  return ballot & mask;
}

template <class value>
value __shfl_sync(unsigned mask, value mine, int source_lane) {
  return cuda_emulator::shuffle(mask, mine, source_lane % cuda_emulator::warp_size);
}

template <class value>
value __shfl_up_sync(unsigned mask, value mine, unsigned distance) {
  const unsigned lane = cuda_emulator::lane_index();
  return cuda_emulator::shuffle(mask, mine, lane >= distance ? lane - distance : lane);
}

// NOLINTEND(bugprone-reserved-identifier)

template <cuda_emulator::atomic_integer value>
value atomicAdd(value* cell, std::type_identity_t<value> amount) {
  return __atomic_fetch_add(cell, amount, __ATOMIC_RELAXED);
}

template <cuda_emulator::ordered_atomic_integer value>
value atomicMax(value* cell, std::type_identity_t<value> candidate) {
  return cuda_emulator::replace_if(cell, candidate, [=](value old) { return candidate > old; });
}

template <cuda_emulator::ordered_atomic_integer value>
value atomicMin(value* cell, std::type_identity_t<value> candidate) {
  return cuda_emulator::replace_if(cell, candidate, [=](value old) { return candidate < old; });
}
