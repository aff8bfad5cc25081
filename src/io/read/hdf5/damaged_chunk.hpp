#pragma once

#include "densefold/error.hpp"

namespace densefold::detail {

/// What is wrong with a chunk, as in "fails its checksum". Whoever knows where it lies reports it.
struct damaged_chunk : error {
  using error::error;
};

}  // namespace densefold::detail
