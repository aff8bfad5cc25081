#pragma once

#include <array>
#include <cstddef>

#include "cuda/runtime/gpu.hpp"
#include "dispatch/buffer.hpp"

namespace densefold::detail::cuda {

/// Makes a few whole buffers available to kernels: in place, or as copies in the workspace.
class staged_buffers {
 public:
  staged_buffers(gpu& device, buffers originals);

  void arrange(arrangement& memory);
  /// Queues the uploads of the inputs, and returns all the buffers with their device addresses.
  buffers upload(bool fills_outputs = false) const;
  /// Queues the download of all the outputs, or of the first bytes of one.
  void download() const;
  void download(std::size_t index, std::uint64_t size_bytes) const;

 private:
  gpu& device_;
  buffers originals_;
  std::array<buffer, 5> resident_;
};

/// Stages all of a one-push operation's buffers on the device, and arranges its scratch with them.
class staged_call {
 public:
  template <class Arrange>
  staged_call(gpu& device, std::string_view purpose, buffers given, const input& pushed,
              const Arrange& arrange_scratch, bool fills_outputs = false)
      : device_(device), arguments_(device, given), parts_(device, pushed.parts) {
    device.scratch().fit(workspace::lifetime::per_operation, {purpose},
                         [&](arrangement& memory, std::uint64_t) {
                           arguments_.arrange(memory);
                           parts_.arrange(memory);
                           arrange_scratch(memory);
                         });
    arguments = arguments_.upload(fills_outputs);
    in = {parts_.upload(), pushed.encoding, pushed.events};
  }

  void download(std::size_t index, std::uint64_t size_bytes) const {
    arguments_.download(index, size_bytes);
  }

  void finish() const {
    arguments_.download();
    device_.wait_for_work();
  }

  buffers arguments;
  input in;

 private:
  gpu& device_;
  staged_buffers arguments_;
  staged_buffers parts_;
};

}  // namespace densefold::detail::cuda
