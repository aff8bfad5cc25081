#pragma once

#include "densefold/error.hpp"

namespace densefold::detail {

/// What is wrong with a chunk, as in "fails its checksum". The caller catches it, and adds the
/// chunk's position.
struct damaged_chunk : error {
  using error::error;
};

}  // namespace densefold::detail
