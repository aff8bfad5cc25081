/// A stand-in with CUB's signatures and only the guarantees that CUB documents.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>

namespace cub {

enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_WARP_SCANS };

template <class value, int threads, BlockScanAlgorithm = BLOCK_SCAN_RAKING>
class BlockScan {
 public:
  struct TempStorage {
    alignas(value) unsigned char bytes[(threads + 1) * sizeof(value)];
  };

  explicit BlockScan(TempStorage& storage) : slots_(reinterpret_cast<value*>(storage.bytes)) {}

  /// `total` leaves out `initial`. The storage cannot be used again before a barrier.
  template <class operation>
  void ExclusiveScan(value mine, value& before, value initial, operation combine, value& total) {
    if (blockDim.x != threads) cuda_emulator::fail("BlockScan has the wrong block size");
    slots_[threadIdx.x] = mine;
    __syncthreads();
    if (threadIdx.x == 0) scan_slots(initial, combine);
    __syncthreads();
    before = slots_[threads - 1 - threadIdx.x];
    total = slots_[threads];
  }

 private:
  template <class operation>
  void scan_slots(value initial, operation combine) {
    value running = slots_[0];
    slots_[0] = initial;
    for (int i = 1; i < threads; ++i) {
      const value next = combine(running, slots_[i]);
      slots_[i] = combine(initial, running);
      running = next;
    }
    slots_[threads] = running;
    // Results leave through another warp's slots, so that early reuse of the storage spoils them.
    std::reverse(slots_, slots_ + threads);
  }

  value* slots_;
};

}  // namespace cub
