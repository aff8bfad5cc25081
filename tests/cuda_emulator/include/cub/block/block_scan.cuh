/// A stand-in with CUB's signatures and only the guarantees that CUB documents.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <utility>

namespace cub {

enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_WARP_SCANS };

template <class value, int threads, BlockScanAlgorithm = BLOCK_SCAN_RAKING>
class BlockScan {
 public:
  struct TempStorage {
    alignas(value) unsigned char bytes[threads * sizeof(value)];
  };

  explicit BlockScan(TempStorage& storage) : slots_(reinterpret_cast<value*>(storage.bytes)) {}

  /// The storage cannot be used again before a barrier.
  template <class operation>
  void ExclusiveScan(value mine, value& before, value initial, operation combine) {
    if (blockDim.x != threads) cuda_emulator::fail("BlockScan has the wrong block size");
    slots_[threadIdx.x] = mine;
    __syncthreads();
    if (threadIdx.x == 0) scan_slots(initial, combine);
    __syncthreads();
    before = slots_[threads - 1 - threadIdx.x];
  }

 private:
  template <class operation>
  void scan_slots(value initial, operation combine) {
    // In pairs, so that an operation that is not associative shows.
    static_assert(threads % 2 == 0);
    for (int i = 0; i < threads; i += 2) {
      const value pair = combine(slots_[i], slots_[i + 1]);
      slots_[i + 1] = combine(initial, slots_[i]);
      slots_[i] = std::exchange(initial, combine(initial, pair));
    }
    // Results leave through another warp's slots, so that early reuse of the storage spoils them.
    std::reverse(slots_, slots_ + threads);
  }

  value* slots_;
};

}  // namespace cub
