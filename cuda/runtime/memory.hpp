#pragma once

#include <cstdint>
#include <optional>

#include "densefold/memory.hpp"

namespace densefold::detail::cuda {

/// Whether kernels use such memory in place. Pinned memory is copied, which is faster.
constexpr bool is_resident(memory_kind memory) {
  return memory == memory_kind::device || memory == memory_kind::managed;
}

constexpr bool is_pageable(memory_kind memory) {
  return memory == memory_kind::host || memory == memory_kind::shared;
}

/// Pinned, device or managed memory. `device` must be current.
storage allocate(std::uint64_t size_bytes, memory_kind memory, int device);

/// The same, but gives nothing if memory has run out.
std::optional<storage> try_allocate(std::uint64_t size_bytes, memory_kind memory, int device);

[[noreturn]] void throw_out_of_memory(std::uint64_t size_bytes, memory_kind memory);

/// Of the current device.
std::uint64_t free_device_bytes();

/// Throws `argument_error` unless `data` is where the caller says. Following a mislabelled pointer
/// would crash the host, or cost the process its use of CUDA.
void require_location(const void* data, memory_kind claimed, int device);

}  // namespace densefold::detail::cuda
