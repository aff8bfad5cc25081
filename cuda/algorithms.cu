#include "cuda/algorithms.hpp"

#include <thrust/binary_search.h>
#include <thrust/iterator/constant_iterator.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/sequence.h>
#include <thrust/system/cuda/execution_policy.h>
#include <thrust/system_error.h>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_select.cuh>

#include <string_view>

#include "base/errors.hpp"
#include "cuda/runtime/driver.hpp"

namespace densefold::detail::cuda {
namespace {

int as_item_count(std::uint64_t count) {
  if (count > INT32_MAX) {
    fail<limit_error>("cuda: cannot sort or select among ", count, " values at once; the most is ",
                      INT32_MAX);
  }
  return static_cast<int>(count);
}

/// `call` returns CUDA's status as CUB does, or throws it as Thrust does.
template <class Call>
void call_library(std::string_view action, const Call& call) {
  // Both would report an earlier error that the program has not cleared as their own.
  cudaGetLastError();
  try {
    check(call(), action);
  } catch (const thrust::system_error& failure) {
    throw_failure(static_cast<cudaError_t>(failure.code().value()), action);
  }
}

template <class Call>
void launch_algorithm(gpu& device, const Call& call) {
  call_library("launch a kernel", call);
  ++device.costs().launches;
}

/// `algorithm(policy)` calls Thrust.
template <class Algorithm>
void launch_thrust(gpu& device, const Algorithm& algorithm) {
  launch_algorithm(device, [&] {
    algorithm(thrust::cuda::par_nosync.on(device.work().get()));
    return cudaSuccess;
  });
}

/// `algorithm(scratch, size_bytes, stream)` calls CUB, which only sets the size if `scratch` is
/// null.
template <class Algorithm>
std::size_t cub_scratch_bytes(const Algorithm& algorithm) {
  std::size_t size_bytes = 0;
  call_library("find the size of scratch memory",
               [&] { return algorithm(nullptr, size_bytes, nullptr); });
  return size_bytes;
}

template <class Algorithm>
void launch_cub(gpu& device, std::byte* scratch, const Algorithm& algorithm) {
  std::size_t size_bytes = cub_scratch_bytes(algorithm);
  launch_algorithm(device, [&] { return algorithm(scratch, size_bytes, device.work().get()); });
}

auto cub_sort(int count, const std::int64_t* times = nullptr, std::int64_t* sorted_times = nullptr,
              const std::uint32_t* indices = nullptr, std::uint32_t* order = nullptr) {
  return [=](void* scratch, std::size_t& size_bytes, cudaStream_t queue) {
    constexpr int time_bits = 64;
    return cub::DeviceRadixSort::SortPairs(scratch, size_bytes, times, sorted_times, indices, order,
                                           count, 0, time_bits, queue);
  };
}

auto cub_select(int count, const bool* flags = nullptr, std::uint32_t* indices = nullptr,
                std::uint32_t* num_selected = nullptr) {
  return [=](void* scratch, std::size_t& size_bytes, cudaStream_t queue) {
    return cub::DeviceSelect::Flagged(scratch, size_bytes,
                                      thrust::counting_iterator<std::uint32_t>(0), flags, indices,
                                      num_selected, count, queue);
  };
}

}  // namespace

// The scratch holds the indices 0, 1, 2, ..., and then CUB's own, which CUB aligns for itself.
std::uint64_t sort_scratch_bytes(std::uint64_t count) {
  if (count == 0) return 0;
  return count * sizeof(std::uint32_t) + cub_scratch_bytes(cub_sort(as_item_count(count)));
}

void sort_times(gpu& device, const std::int64_t* times, std::uint64_t count,
                std::int64_t* sorted_times, std::uint32_t* order, std::byte* scratch) {
  if (count == 0) return;
  const int items = as_item_count(count);
  auto* const indices = reinterpret_cast<std::uint32_t*>(scratch);
  launch_thrust(device,
                [&](const auto& policy) { thrust::sequence(policy, indices, indices + items); });
  launch_cub(device, scratch + count * sizeof *indices,
             cub_sort(items, times, sorted_times, indices, order));
}

// The form of `lower_bound` for one value would allocate, and wait for its result.
void count_times_before(gpu& device, const std::int64_t* sorted_times, std::uint64_t count,
                        std::int64_t time_us, std::uint64_t* result) {
  const thrust::constant_iterator<std::int64_t> wanted(time_us);
  launch_thrust(device, [&](const auto& policy) {
    thrust::lower_bound(policy, sorted_times, sorted_times + count, wanted, wanted + 1, result);
  });
}

std::uint64_t select_scratch_bytes(std::uint64_t count) {
  return cub_scratch_bytes(cub_select(as_item_count(count)));
}

void select_flagged(gpu& device, const bool* flags, std::uint64_t count, std::uint32_t* indices,
                    std::uint32_t* num_selected, std::byte* scratch) {
  launch_cub(device, scratch, cub_select(as_item_count(count), flags, indices, num_selected));
}

}  // namespace densefold::detail::cuda
