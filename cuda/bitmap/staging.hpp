#pragma once

#include <cstdint>

#include "core/buffer.hpp"
#include "cuda/runtime/gpu.hpp"

namespace densefold::detail::cuda {

/// Gives kernels a list of buffers as one array of words on the device, each buffer padded to a
/// word. A single buffer that already is such an array is used in place; others are copied.
class word_staging {
 public:
  explicit word_staging(gpu& device) : device_(device) {}

  const std::uint64_t* read(buffers parts);

  /// Where to write `parts`. Call `deliver` after the kernel.
  std::uint64_t* prepare(buffers parts);
  void deliver(buffers parts, const std::uint64_t* words);

 private:
  gpu& device_;
  device_scratch scratch_;
};

}  // namespace densefold::detail::cuda
