/// A stand-in with CUB's signatures and only the guarantees that CUB documents.
#pragma once

#include <cuda_runtime.h>

#include <cstring>

namespace cub {

template <class value, int threads>
class BlockReduce {
 public:
  struct TempStorage {
    alignas(value) unsigned char bytes[threads * sizeof(value)];
  };

  explicit BlockReduce(TempStorage& storage) : slots_(reinterpret_cast<value*>(storage.bytes)) {}

  /// Only thread 0 gets the result, and the storage cannot be used again before a barrier.
  template <class operation>
  value Reduce(value mine, operation combine) {
    if (blockDim.x != threads) cuda_emulator::fail("BlockReduce has the wrong block size");
    slots_[threadIdx.x] = mine;
    __syncthreads();
    if (threadIdx.x == 0) {
      // In a tree, so that an operation that is not associative shows.
      for (int width = 1; width < threads; width *= 2) {
        for (int i = 0; i + width < threads; i += 2 * width) {
          slots_[i] = combine(slots_[i], slots_[i + width]);
        }
      }
      mine = slots_[0];
    } else {
      std::memset(static_cast<void*>(&mine), cuda_emulator::poison, sizeof mine);
    }
    return mine;
  }

 private:
  value* slots_;
};

}  // namespace cub
