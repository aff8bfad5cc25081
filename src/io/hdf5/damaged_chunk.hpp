#pragma once

#include <stdexcept>

namespace densefold::detail {

/// What is wrong with a chunk, as in "fails its checksum". Whoever knows where it lies reports it.
struct damaged_chunk : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace densefold::detail
