#pragma once

// Kinds of memory, plain allocation, and the paging of managed memory.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdint>
#include <optional>

#include "cuda/runtime/stream.hpp"
#include "densefold/memory.hpp"
#include "dispatch/buffer.hpp"

namespace densefold::detail::cuda {

/// Whether kernels use such memory in place. Pinned memory is copied, which is faster.
constexpr bool is_resident(memory_kind memory) {
  return memory == memory_kind::device || memory == memory_kind::managed;
}

inline bool has_pageable_part(const input& in) {
  return std::ranges::any_of(in.parts, is_pageable, &buffer::memory);
}

/// Pinned, device or managed memory straight from CUDA, or nothing if it has run out. Releasing it
/// waits for the whole device. `device` must be current.
std::optional<storage> try_allocate(std::uint64_t size_bytes, memory_kind memory, int device);

[[noreturn]] void throw_out_of_memory(std::uint64_t size_bytes, memory_kind memory);

/// Whether an allocation succeeded. Throws if it failed for a reason other than a lack of memory.
bool was_granted(cudaError_t status, std::uint64_t size_bytes, memory_kind memory);

struct device_capacity {
  std::uint64_t free_bytes = 0;
  std::uint64_t total_bytes = 0;
};

/// `device` must be current.
device_capacity capacity_of(int device);

// Moving the pages of managed memory. None of this can change a result, only the time it takes.
// CUDA widens each range to whole pages.

std::uint64_t page_bytes();

/// Whether managed memory may exceed the device's own, and can be prefetched. If not, the host also
/// must not touch it while any kernel runs.
bool can_oversubscribe(int device);

void prefetch_to_device(const buffer& range, int device, const stream& on);
void prefetch_to_host(const buffer& range, const stream& on);

/// From now on the device is given copies of the pages, which the host keeps too. Such a page
/// leaves the device without crossing the bus again.
void advise_read_mostly(const buffer& range);

/// Drops those copies, and the advice. It does not wait for the kernels that read them.
void release_from_device(const buffer& range);

}  // namespace densefold::detail::cuda
