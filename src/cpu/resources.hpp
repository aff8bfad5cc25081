#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/thread_pool.hpp"
#include "cpu/accumulate/chunk.hpp"
#include "dispatch/backends.hpp"

namespace densefold::detail::cpu {

/// What the CPU's engines share.
struct resources : backend_settings {
  explicit resources(backend_settings settings) : backend_settings(std::move(settings)) {}

  /// How many events are staged at once.
  std::size_t chunk_events() const {
    constexpr std::uint64_t most = 1 << 20;
    return options.chunk_events != 0 ? std::min(options.chunk_events, most) : 16384;
  }

  /// How many threads are worth waking to accumulate. Each should get a full round of chunks, or
  /// output that takes as long to write.
  unsigned useful_threads(std::uint64_t num_events, std::uint64_t output_bytes) const {
    constexpr std::uint64_t output_bytes_per_event = 32;
    const std::uint64_t work = num_events + output_bytes / output_bytes_per_event;
    return std::clamp<std::uint64_t>(work / (chunks_per_thread * chunk_events()), 1,
                                     std::min(pool.size(), max_bands));
  }

  /// How many threads are worth waking for `num_events`, if each should get at least `share`.
  unsigned threads_for(std::uint64_t num_events, std::uint64_t share) const {
    if (options.chunk_events != 0) share = std::min(share, options.chunk_events);
    return std::clamp<std::uint64_t>(num_events / share, 1, pool.size());
  }
};

}  // namespace densefold::detail::cpu
