#pragma once

// The kernel takes about as long to clear new pages as we take to fill them. So the large blocks
// last released are kept for the next allocations, but marked free: the kernel takes their pages
// back if memory runs short. A forked child starts with none.

#include <cstddef>
#include <cstdint>

namespace densefold::detail {

inline constexpr std::size_t max_spare_blocks = 8;
/// Unless `DENSEFOLD_CACHE_MIB` says otherwise.
inline constexpr std::uint64_t default_spare_bytes = std::uint64_t{512} << 20;
inline constexpr std::uint64_t workers_spare_bytes = std::uint64_t{64} << 20;

/// Whole pages from `posix_memalign`.
struct heap_block {
  void* data = nullptr;
  std::uint64_t size_bytes = 0;
};

/// Reads `DENSEFOLD_CACHE_MIB` anew, since a worker may set it after the fork, and throws
/// `argument_error` if that is no number.
std::uint64_t spare_bytes_limit();

/// Lowers the default to `workers_spare_bytes`, for a process that is one of many.
__attribute__((visibility("default"))) void keep_few_spare_blocks();

/// Whether a block has the size that is wanted, or up to a quarter more.
constexpr bool is_close_fit(std::uint64_t held_bytes, std::uint64_t wanted_bytes) {
  return held_bytes >= wanted_bytes && held_bytes - wanted_bytes <= wanted_bytes / 4;
}

/// The newest block that is a close fit. Null if there is none.
heap_block take_spare_block(std::uint64_t size_bytes);

/// Keeps `block` if it is within the limits, and frees the oldest to make room. Otherwise frees it.
void keep_spare_block(heap_block block) noexcept;

void free_spare_blocks() noexcept;

}  // namespace densefold::detail
