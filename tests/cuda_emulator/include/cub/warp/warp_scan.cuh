/// A stand-in with CUB's signatures and only the guarantees that CUB documents.
#pragma once

#include <cuda_runtime.h>

namespace cub {

template <class value>
class WarpScan {
 public:
  struct TempStorage {
    alignas(value) unsigned char bytes[cuda_emulator::warp_size * sizeof(value)];
  };

  explicit WarpScan(TempStorage& storage) : slots_(reinterpret_cast<value*>(storage.bytes)) {}

  /// `total` leaves out `initial`. The storage cannot be used again before a __syncwarp.
  template <class operation>
  void ExclusiveScan(value mine, value& before, value initial, operation combine, value& total) {
    const unsigned lane = cuda_emulator::lane_index();
    slots_[lane] = mine;
    __syncwarp();
    before = initial;
    total = slots_[0];
    for (unsigned i = 1; i < cuda_emulator::warp_size; ++i) {
      if (i == lane) before = combine(initial, total);
      total = combine(total, slots_[i]);
    }
  }

 private:
  value* slots_;
};

}  // namespace cub
