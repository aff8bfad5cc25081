#pragma once

#include <array>
#include <cstddef>

#include "cuda/runtime/gpu.hpp"
#include "dispatch/buffer.hpp"

namespace densefold::detail::cuda {

/// A few buffers, whole, where kernels can use them: in place, or as copies in the workspace.
class residence {
 public:
  residence(gpu& device, buffers originals);

  void arrange(arrangement& memory);
  /// Queues the copies of the inputs, and gives all the buffers as the device has them.
  buffers move_in(bool fills_outputs = false) const;
  /// Queues the copies of the outputs; or of the first bytes of one.
  void deliver() const;
  void deliver(std::size_t index, std::uint64_t size_bytes) const;

 private:
  gpu& device_;
  buffers originals_;
  std::array<buffer, 5> resident_;
};

}  // namespace densefold::detail::cuda
