#pragma once

#include <algorithm>
#include <cstdint>

#include "core/backends.hpp"
#include "core/thread_count.hpp"
#include "core/thread_pool.hpp"

namespace densefold::detail::cpu {

/// What the CPU's engines share.
struct resources : backend_settings {
  explicit resources(backend_settings settings)
      : backend_settings(settings), pool(thread_count(options.threads), costs) {}

  /// How many threads are worth waking for so many events, of which one is to take at least
  /// `share`.
  unsigned threads_for(std::uint64_t num_events, std::uint64_t share) const {
    if (options.chunk_events != 0) share = std::min(share, options.chunk_events);
    return std::clamp<std::uint64_t>(num_events / share, 1, pool.size());
  }

  thread_pool pool;
};

}  // namespace densefold::detail::cpu
