/// CUDA's built-in variables and device functions, as far as the backend uses them.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include "cuda_emulator/hooks.hpp"

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

namespace cuda_emulator {

template <class value>
concept atomic_integer = std::same_as<value, int> || std::same_as<value, unsigned> ||
                         std::same_as<value, unsigned long long>;

/// CUDA's atomicMin and atomicMax take one more type than the others.
template <class value>
concept ordered_atomic_integer = atomic_integer<value> || std::same_as<value, long long>;

/// Relaxed, as on the device, so that ThreadSanitizer infers no ordering from it.
template <class value, class predicate>
value replace_if(value* cell, value candidate, predicate is_better) {
  count_atomic(cell);
  value old = __atomic_load_n(cell, __ATOMIC_RELAXED);
  while (is_better(old) && !__atomic_compare_exchange_n(cell, &old, candidate, true,
                                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
  return old;
}

}  // namespace cuda_emulator

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names.

inline void __syncthreads(unsigned line = __builtin_LINE()) { cuda_emulator::block_barrier(line); }

inline int __syncthreads_and(int predicate, unsigned line = __builtin_LINE()) {
  return cuda_emulator::block_barrier(line, predicate != 0) ? 1 : 0;
}

inline int __syncthreads_or(int predicate, unsigned line = __builtin_LINE()) {
  return cuda_emulator::block_barrier(line, predicate == 0) ? 0 : 1;
}

/// Blocks run one at a time, so each already sees what the earlier ones wrote.
inline void __threadfence() {}

inline void __syncwarp() { cuda_emulator::warp_barrier(); }

inline unsigned __ballot_sync(unsigned mask, int predicate) {
  const std::uint64_t* votes = cuda_emulator::warp_exchange(mask, predicate != 0);
  unsigned ballot = 0;
  for (unsigned lane = 0; lane < cuda_emulator::warp_size; ++lane) {
    ballot |= static_cast<unsigned>(votes[lane] & 1) << lane;
  }
  return ballot & mask;
}

inline int __any_sync(unsigned mask, int predicate) {
  return __ballot_sync(mask, predicate) != 0 ? 1 : 0;
}

inline unsigned __match_any_sync(unsigned mask, unsigned mine) {
  const std::uint64_t* values = cuda_emulator::warp_exchange(mask, mine);
  unsigned twins = 0;
  for (unsigned lane = 0; lane < cuda_emulator::warp_size; ++lane) {
    twins |= (values[lane] == mine ? 1U : 0U) << lane;
  }
  return twins & mask;
}

template <std::integral value>
value __shfl_sync(unsigned mask, value mine, unsigned source) {
  const std::uint64_t* values =
      cuda_emulator::warp_exchange(mask, static_cast<std::uint64_t>(mine));
  if ((mask >> source & 1) == 0) cuda_emulator::fail("a shuffle reads a lane outside its mask");
  return static_cast<value>(values[source]);
}

template <std::integral value>
value __shfl_down_sync(unsigned mask, value mine, unsigned distance) {
  const unsigned lane = cuda_emulator::lane_index();
  return __shfl_sync(mask, mine,
                     lane + distance < cuda_emulator::warp_size ? lane + distance : lane);
}

template <std::integral value>
value __shfl_xor_sync(unsigned mask, value mine, unsigned lane_mask) {
  return __shfl_sync(mask, mine,
                     (cuda_emulator::lane_index() ^ lane_mask) % cuda_emulator::warp_size);
}

inline int __ffs(int bits) { return __builtin_ffs(bits); }

inline int __popc(unsigned bits) { return std::popcount(bits); }

inline int __clzll(long long bits) { return std::countl_zero(static_cast<std::uint64_t>(bits)); }

template <class value>
value __ldg(const value* address) {
  if (reinterpret_cast<std::uintptr_t>(address) % sizeof(value) != 0) {
    cuda_emulator::fail("a load is misaligned");
  }
  return *address;
}

template <class value>
value __ldcg(const value* address) {
  return __ldg(address);
}

// NOLINTEND(bugprone-reserved-identifier)

template <cuda_emulator::atomic_integer value>
value atomicAdd(value* cell, std::type_identity_t<value> amount) {
  cuda_emulator::count_atomic(cell);
  return __atomic_fetch_add(cell, amount, __ATOMIC_RELAXED);
}

template <cuda_emulator::atomic_integer value>
value atomicExch(value* cell, std::type_identity_t<value> replacement) {
  cuda_emulator::count_atomic(cell);
  return __atomic_exchange_n(cell, replacement, __ATOMIC_RELAXED);
}

template <cuda_emulator::atomic_integer value>
value atomicCAS(value* cell, std::type_identity_t<value> expected,
                std::type_identity_t<value> replacement) {
  return cuda_emulator::replace_if(cell, replacement, [=](value old) { return old == expected; });
}

template <cuda_emulator::atomic_integer value>
value atomicOr(value* cell, std::type_identity_t<value> bits) {
  cuda_emulator::count_atomic(cell);
  return __atomic_fetch_or(cell, bits, __ATOMIC_RELAXED);
}

template <cuda_emulator::ordered_atomic_integer value>
value atomicMax(value* cell, std::type_identity_t<value> candidate) {
  return cuda_emulator::replace_if(cell, candidate, [=](value old) { return candidate > old; });
}

template <cuda_emulator::ordered_atomic_integer value>
value atomicMin(value* cell, std::type_identity_t<value> candidate) {
  return cuda_emulator::replace_if(cell, candidate, [=](value old) { return candidate < old; });
}
