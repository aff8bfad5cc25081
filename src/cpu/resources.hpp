#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/thread_pool.hpp"
#include "dispatch/backends.hpp"

namespace densefold::detail::cpu {

/// What the CPU's engines share.
struct resources : backend_settings {
  explicit resources(backend_settings settings) : backend_settings(std::move(settings)) {}

  /// How many threads are worth waking for `num_events`, if each should get at least `share`.
  unsigned threads_for(std::uint64_t num_events, std::uint64_t share) const {
    if (options.chunk_events != 0) share = std::min(share, options.chunk_events);
    return std::clamp<std::uint64_t>(num_events / share, 1, pool.size());
  }
};

}  // namespace densefold::detail::cpu
