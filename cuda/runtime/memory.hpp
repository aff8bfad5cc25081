#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdint>
#include <optional>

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

}  // namespace densefold::detail::cuda
