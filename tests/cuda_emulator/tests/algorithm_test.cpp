// The stand-ins for device-wide algorithms: their results, and the misuses that they catch.
#include <thrust/binary_search.h>
#include <thrust/iterator/constant_iterator.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/sequence.h>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_select.cuh>

#include "harness.hpp"

namespace cuda_emulator::test {
namespace {

class emulated_algorithms : public fixture {
 protected:
  struct sort_of_four {
    cudaError_t run(void* storage, std::size_t& bytes) const {
      return cub::DeviceRadixSort::SortPairs(storage, bytes, keys.get(), sorted_keys.get(),
                                             values.get(), sorted_values.get(), 4);
    }

    std::size_t needed_bytes() const {
      std::size_t bytes = 0;
      EXPECT_EQ(run(nullptr, bytes), cudaSuccess);
      return bytes;
    }

    device_ints keys{std::vector{5, -1, 5, 0}};
    device_ints values{std::vector{10, 11, 12, 13}};
    device_ints sorted_keys{4};
    device_ints sorted_values{4};
  };
};

TEST_F(emulated_algorithms, a_sort_is_stable_and_is_one_launch_that_poisons_its_storage) {
  const sort_of_four sort;
  const device_ints storage(std::vector(100, 0));
  std::size_t bytes = sort.needed_bytes();
  reset();
  EXPECT_EQ(sort.run(storage.get(), bytes), cudaSuccess);
  EXPECT_EQ(activity_so_far().launches, 1);
  EXPECT_EQ(activity_so_far().waits, 0);
  EXPECT_EQ(sort.sorted_keys.read(), (std::vector{-1, 0, 5, 5}));
  EXPECT_EQ(sort.sorted_values.read(), (std::vector{11, 13, 10, 12}));
  EXPECT_EQ(storage.read().front(), poisoned_int);
}

TEST_F(emulated_algorithms, catch_storage_that_is_too_small) {
  const sort_of_four sort;
  const device_ints enough(100);
  const device_ints too_little(10);
  std::size_t bytes = sort.needed_bytes();
  EXPECT_EQ(sort.run(too_little.get(), bytes), cudaErrorInvalidValue);
  --bytes;
  EXPECT_EQ(sort.run(enough.get(), bytes), cudaErrorInvalidValue);
  EXPECT_EQ(activity_so_far().launches, 0);
}

TEST_F(emulated_algorithms, catch_a_sort_in_place) {
  const sort_of_four sort;
  const device_ints storage(100);
  std::size_t bytes = sort.needed_bytes();
  EXPECT_DEATH(
      cub::DeviceRadixSort::SortPairs(storage.get(), bytes, sort.keys.get(), sort.sorted_keys.get(),
                                      sort.values.get(), sort.values.get(), 4),
      "in place");
}

TEST_F(emulated_algorithms, a_selection_keeps_the_order_and_spoils_an_output_in_its_storage) {
  const device_ints flags(std::vector{0, 1, 1, 0, 1});
  const device_ints selected(std::vector(4, 0));
  const device_ints count(1);
  const device_ints storage(200);
  std::size_t bytes = 200 * sizeof(int);
  for (int* const count_output : {count.get(), storage.get()}) {
    EXPECT_EQ(cub::DeviceSelect::Flagged(storage.get(), bytes, thrust::counting_iterator(10),
                                         flags.get(), selected.get(), count_output, 5),
              cudaSuccess);
  }
  EXPECT_EQ(selected.read(), (std::vector{11, 12, 14, 0}));
  EXPECT_EQ(count.read(), std::vector{3});
  EXPECT_EQ(storage.read().front(), poisoned_int);
}

TEST_F(emulated_algorithms, thrust_only_queues_its_work_on_the_stream) {
  reset({.order = schedule::lazy});
  const device_ints items(5);
  const device_ints found(std::vector{-1});
  const owned_stream stream;
  const auto policy = thrust::cuda::par_nosync.on(stream);
  const thrust::constant_iterator wanted(3);
  thrust::sequence(policy, items.get(), items.get() + 5);
  thrust::lower_bound(policy, items.get(), items.get() + 5, wanted, wanted + 1, found.get());
  EXPECT_EQ(activity_so_far().launches, 2);
  EXPECT_EQ(found.read(), std::vector{-1});
  cudaStreamSynchronize(stream);
  EXPECT_EQ(items.read(), (std::vector{0, 1, 2, 3, 4}));
  EXPECT_EQ(found.read(), std::vector{3});
}

TEST_F(emulated_algorithms, report_a_refused_launch_and_an_earlier_calls_error) {
  reset({.refused_launch = 0});
  const sort_of_four sort;
  try {
    thrust::sequence(thrust::cuda::par_nosync, sort.values.get(), sort.values.get() + 4);
    ADD_FAILURE() << "nothing was thrown";
  } catch (const thrust::system_error& failure) {
    EXPECT_EQ(failure.code().value(), cudaErrorLaunchOutOfResources);
  }
  std::size_t bytes = 0;
  EXPECT_EQ(cudaSetDevice(99), cudaErrorInvalidDevice);
  EXPECT_EQ(sort.run(nullptr, bytes), cudaErrorInvalidDevice);
  EXPECT_EQ(sort.run(nullptr, bytes), cudaSuccess);
}

}  // namespace
}  // namespace cuda_emulator::test
