/// A stand-in with CUB's signatures and only the guarantees that CUB documents.
#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <vector>

#include "cuda_emulator/device_wide.hpp"

namespace cub {

class DeviceRadixSort {
 public:
  /// Stable. As in CUB, the storage is about the size of the input.
  template <class key, class value, class count_type>
  static cudaError_t SortPairs(void* storage, std::size_t& storage_bytes, const key* keys,
                               key* sorted_keys, const value* values, value* sorted_values,
                               count_type count, int begin_bit = 0, int end_bit = sizeof(key) * 8,
                               cudaStream_t stream = nullptr) {
    if (begin_bit != 0 || end_bit != sizeof(key) * 8) {
      cuda_emulator::fail("a sort by only some bits is not modelled");
    }
    const auto items = static_cast<std::size_t>(count);
    if (storage != nullptr && items != 0 &&
        (overlap(keys, sorted_keys, items) || overlap(values, sorted_values, items))) {
      cuda_emulator::fail("DeviceRadixSort cannot sort in place");
    }
    const std::size_t needed_bytes = 255 + items * (sizeof(key) + sizeof(value));
    return cuda_emulator::launch_with_scratch(storage, storage_bytes, needed_bytes, stream,
                                              sort<key, value>, keys, sorted_keys, values,
                                              sorted_values, items);
  }

 private:
  template <class item>
  static bool overlap(const item* first, const item* second, std::size_t count) {
    return first < second + count && second < first + count;
  }

  template <class key, class value>
  static void sort(cuda_emulator::scratch_memory scratch, const key* keys, key* sorted_keys,
                   const value* values, value* sorted_values, std::size_t count) {
    scratch.spoil();
    std::vector<std::size_t> order(count);
    std::iota(order.begin(), order.end(), std::size_t{0});
    std::ranges::stable_sort(order, {}, [&](std::size_t i) { return keys[i]; });
    for (std::size_t i = 0; i < count; ++i) {
      sorted_keys[i] = keys[order[i]];
      sorted_values[i] = values[order[i]];
    }
    scratch.spoil();
  }
};

}  // namespace cub
