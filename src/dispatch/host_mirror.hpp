#pragma once

#include <memory>

#include "dispatch/backend.hpp"

namespace densefold::detail {

/// Lets `host` take device buffers, by copying them whole to and from host memory.
std::unique_ptr<backend> open_host_mirror(backend& host, device_backend& gpu, call_costs& costs);

}  // namespace densefold::detail
