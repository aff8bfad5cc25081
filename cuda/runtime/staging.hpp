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

/// An operation's buffers on the device, beside its scratch.
class resident_call {
 public:
  template <class Arrange>
  resident_call(gpu& device, std::string_view purpose, buffers given, const input& pushed,
                const Arrange& arrange_scratch, bool fills_outputs = false)
      : device_(device), arguments_(device, given), parts_(device, pushed.parts) {
    device.scratch().fit(workspace::term::lasting, {purpose},
                         [&](arrangement& memory, std::uint64_t) {
                           arguments_.arrange(memory);
                           parts_.arrange(memory);
                           arrange_scratch(memory);
                         });
    arguments = arguments_.move_in(fills_outputs);
    in = {parts_.move_in(), pushed.encoding, pushed.events};
  }

  void deliver(std::size_t index, std::uint64_t size_bytes) const {
    arguments_.deliver(index, size_bytes);
  }

  void finish() const {
    arguments_.deliver();
    device_.wait_for_work();
  }

  buffers arguments;
  input in;

 private:
  gpu& device_;
  residence arguments_;
  residence parts_;
};

}  // namespace densefold::detail::cuda
