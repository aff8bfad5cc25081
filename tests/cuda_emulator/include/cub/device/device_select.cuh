/// A stand-in with CUB's signatures and only the guarantees that CUB documents.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cuda_emulator/device_wide.hpp"

namespace cub {

class DeviceSelect {
 public:
  /// Keeps the order of the items. As in CUB, the storage has a word for each tile of them.
  template <class input, class flag_input, class output, class count_output>
  static cudaError_t Flagged(void* storage, std::size_t& storage_bytes, input items,
                             flag_input flags, output selected, count_output num_selected,
                             std::int64_t count, cudaStream_t stream = nullptr) {
    const std::size_t needed_bytes = 767 + static_cast<std::size_t>(count) / 1024 * 8;
    return cuda_emulator::launch_with_scratch(storage, storage_bytes, needed_bytes, stream,
                                              select<input, flag_input, output, count_output>,
                                              items, flags, selected, num_selected, count);
  }

 private:
  template <class input, class flag_input, class output, class count_output>
  static void select(cuda_emulator::scratch_memory scratch, input items, flag_input flags,
                     output selected, count_output num_selected, std::int64_t count) {
    scratch.spoil();
    std::int64_t written = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      if (flags[i]) selected[written++] = items[i];
    }
    *num_selected = written;
    scratch.spoil();
  }
};

}  // namespace cub
