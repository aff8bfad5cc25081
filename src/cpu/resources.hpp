#pragma once

#include "core/backends.hpp"
#include "core/thread_count.hpp"
#include "core/thread_pool.hpp"

namespace densefold::detail::cpu {

/// What the CPU's engines share.
struct resources : backend_settings {
  explicit resources(backend_settings settings)
      : backend_settings(settings), pool(thread_count(options.threads), costs) {}

  thread_pool pool;
};

}  // namespace densefold::detail::cpu
