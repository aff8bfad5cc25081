#pragma once

#include <cstdint>

#include "cuda/runtime/gpu.hpp"
#include "dispatch/buffer.hpp"

namespace densefold::detail::cuda {

/// Gives kernels a list of buffers as one array of words on the device, each buffer padded to a
/// word. A single buffer that already is such an array is used in place; others are copied.
class word_staging {
 public:
  word_staging(gpu& device, buffers parts) : device_(device), parts_(parts) {}

  /// Comes before the rest.
  void arrange(arrangement& memory);

  const std::uint64_t* read() const;

  /// Where to write the buffers. Call `deliver` after the kernel.
  std::uint64_t* prepare() const;
  void deliver() const;

 private:
  gpu& device_;
  buffers parts_;
  std::uint64_t* words_ = nullptr;
};

}  // namespace densefold::detail::cuda
