#pragma once

// Thrust's and CUB's device-wide algorithms, for code that nvcc does not compile.
//
// Each queues its kernels on the work stream, and neither allocates nor waits, so it can be
// captured into a graph. All pointers are to device memory, and no two arrays may overlap. Scratch
// is aligned to 4 bytes or more, and need not be initialised. Its size depends on the device, which
// must be current when it is asked for. In the costs, each algorithm of Thrust or CUB counts as one
// launch, however many kernels it runs.

#include <cstddef>
#include <cstdint>

#include "cuda/runtime/gpu.hpp"

namespace densefold::detail::cuda {

std::uint64_t sort_scratch_bytes(std::uint64_t count);

/// Sorts fewer than 2^31 times, and keeps equal ones in their order. `order[i]` is the index in
/// `times` of `sorted_times[i]`. Counts as two launches, or as none for no times.
void sort_times(gpu& device, const std::int64_t* times, std::uint64_t count,
                std::int64_t* sorted_times, std::uint32_t* order, std::byte* scratch);

/// Writes how many of the times are less than `time_us`.
void count_times_before(gpu& device, const std::int64_t* sorted_times, std::uint64_t count,
                        std::int64_t time_us, std::uint64_t* result);

/// Also enough for any smaller count.
std::uint64_t select_scratch_bytes(std::uint64_t count);

/// Writes the index of each flag that is set, in rising order, and how many there are. There must
/// be fewer than 2^31 flags.
void select_flagged(gpu& device, const bool* flags, std::uint64_t count, std::uint32_t* indices,
                    std::uint32_t* num_selected, std::byte* scratch);

}  // namespace densefold::detail::cuda
