// Kernels and CUB's stand-ins: correct ones pass under every schedule, and planted bugs do not.
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_scan.cuh>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <set>

#include "harness.hpp"

extern "C" __shared__ __align__(16) std::byte dynamic_shared_bytes[];

namespace cuda_emulator::test {
namespace {

constexpr int threads = 64;

using emulated_kernel = fixture;
using emulated_cub = fixture;

__global__ void take_tickets(int* tickets, int* next) {
  const unsigned block = blockIdx.y * gridDim.x + blockIdx.x;
  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
  tickets[block * blockDim.x * blockDim.y + thread] = atomicAdd(next, 1);
}

TEST_F(emulated_kernel, each_schedule_runs_every_thread_once_in_an_order_of_its_own) {
  constexpr int count = 2 * 3 * 10 * 5;
  std::set<std::vector<int>> orders;
  for (const schedule order : all_schedules) {
    reset({.order = order});
    const device_ints tickets(count);
    const device_ints next(std::vector{0});
    launch_on(nullptr, {2, 3}, {10, 5}, take_tickets, tickets.get(), next.get());
    std::vector<int> taken = tickets.read();
    orders.insert(taken);
    std::ranges::sort(taken);
    EXPECT_EQ(taken, tabulate(count, std::identity{})) << name_of(order);
  }
  EXPECT_EQ(orders.size(), all_schedules.size());
}

__global__ void reverse_through_shared(int* output, bool with_barrier) {
  __shared__ int slots[threads];
  slots[threadIdx.x] = static_cast<int>(threadIdx.x);
  if (with_barrier) __syncthreads();
  output[threadIdx.x] = slots[threads - 1 - threadIdx.x];
}

TEST_F(emulated_kernel, catches_a_missing_barrier) {
  const auto expected = tabulate(threads, [](int i) { return threads - 1 - i; });
  const auto is_right = [&](bool barrier) {
    return run(1, threads, reverse_through_shared, barrier) == expected;
  };
  EXPECT_EQ(failing_schedules([&] { return is_right(true); }), 0);
  expect_race_is_caught([&] { return is_right(false); });
}

__global__ void read_shared_before_writing(int* output) {
  __shared__ volatile int slot;
  output[blockIdx.x] = slot;
  slot = 0;
}

thread_local volatile int hosts_own_variable = 0;

TEST_F(emulated_kernel, poisons_shared_memory_for_each_block_and_spares_the_hosts_variables) {
  hosts_own_variable = 7;
  EXPECT_EQ(run(2, 1, read_shared_before_writing), std::vector(2, poisoned_int));
  EXPECT_EQ(hosts_own_variable, 7);
}

__device__ int* dynamic_ints() { return reinterpret_cast<int*>(dynamic_shared_bytes); }

template <class kernel_function, class... arguments>
cudaError_t launch_with_shared(unsigned blocks, unsigned block_threads, std::size_t shared_bytes,
                               kernel_function kernel, arguments... values) {
  cudaLaunchConfig_t config{};
  config.gridDim = blocks;
  config.blockDim = block_threads;
  config.dynamicSmemBytes = shared_bytes;
  const cudaError_t launched = cudaLaunchKernelEx(&config, kernel, values...);
  return launched != cudaSuccess ? launched : cudaStreamSynchronize(nullptr);
}

__global__ void reverse_through_dynamic(int* output, bool with_barrier) {
  dynamic_ints()[threadIdx.x] = static_cast<int>(threadIdx.x);
  if (with_barrier) __syncthreads();
  output[threadIdx.x] = dynamic_ints()[threads - 1 - threadIdx.x];
}

TEST_F(emulated_kernel, catches_a_missing_barrier_in_dynamic_shared_memory) {
  const auto is_right = [&](bool barrier) {
    const device_ints output(threads);
    launch_with_shared(1, threads, threads * sizeof(int), reverse_through_dynamic, output.get(),
                       barrier);
    return output.read() == tabulate(threads, [](int i) { return threads - 1 - i; });
  };
  EXPECT_EQ(failing_schedules([&] { return is_right(true); }), 0);
  expect_race_is_caught([&] { return is_right(false); });
}

/// Gives each block's first value at `index`, and its memory's distance from an aligned address.
__global__ void probe_dynamic(int* output, int index) {
  output[2 * blockIdx.x] = dynamic_ints()[index];
  output[2 * blockIdx.x + 1] =
      static_cast<int>(reinterpret_cast<std::uintptr_t>(dynamic_ints()) % 16);
  dynamic_ints()[index] = 0;
}

TEST_F(emulated_kernel, dynamic_shared_memory_is_aligned_and_poisoned_for_each_block) {
  const device_ints output(4);
  for (const int count : {1, 5, 1000}) {
    EXPECT_EQ(launch_with_shared(2, 1, count * sizeof(int), probe_dynamic, output.get(), count - 1),
              cudaSuccess);
    EXPECT_EQ(output.read(), (std::vector{poisoned_int, 0, poisoned_int, 0}));
  }
}

TEST_F(emulated_kernel, catches_an_overrun_of_dynamic_shared_memory) {
  const device_ints output(2);
  EXPECT_DEATH(launch_with_shared(1, 1, 16, probe_dynamic, output.get(), 4), "");
  EXPECT_DEATH(launch_with_shared(1, 1, 0, probe_dynamic, output.get(), 0), "");
#ifdef __SANITIZE_ADDRESS__
  EXPECT_DEATH(launch_with_shared(1, 1, 4, probe_dynamic, output.get(), 1), "use-after-poison");
  EXPECT_DEATH(launch_with_shared(1, 1, 4, probe_dynamic, output.get(), -1), "use-after-poison");
#endif
}

__global__ void do_nothing() {}

TEST_F(emulated_kernel, more_than_48_kib_of_shared_memory_needs_an_opt_in_on_each_device) {
  constexpr int usual = 48 << 10;
  int most = 0;
  cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0);
  EXPECT_EQ(most, 227 << 10);
  const auto launch_with = [](int bytes) { return launch_with_shared(1, 1, bytes, do_nothing); };
  const auto opt_in = [](int bytes) {
    return cudaFuncSetAttribute(do_nothing, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
  };
  EXPECT_EQ(launch_with(usual), cudaSuccess);
  EXPECT_EQ(launch_with(usual + 1), cudaErrorInvalidValue);
  EXPECT_EQ(opt_in(most + 1), cudaErrorInvalidValue);
  EXPECT_EQ(opt_in(most), cudaSuccess);
  EXPECT_EQ(launch_with(most), cudaSuccess);
  EXPECT_EQ(launch_with(most + 1), cudaErrorInvalidValue);
  EXPECT_EQ(launch_with_shared(1, 1, most, probe_dynamic, nullptr, 0), cudaErrorInvalidValue);
  cudaSetDevice(1);
  EXPECT_EQ(launch_with(most), cudaErrorInvalidValue);

  reset({.shared_bytes = 64 << 10, .static_shared_bytes = 16});
  EXPECT_EQ(launch_with(usual), cudaErrorInvalidValue);
  EXPECT_EQ(opt_in(64 << 10), cudaErrorInvalidValue);
  EXPECT_EQ(opt_in((64 << 10) - 16), cudaSuccess);
  EXPECT_EQ(launch_with(usual), cudaSuccess);
}

__global__ void leave_before_barrier(int* /*output*/) {
  if (threadIdx.x == 40) return;
  __syncthreads();
}

__global__ void reach_different_barriers(int* /*output*/) {
  if (threadIdx.x < 32) __syncthreads();
  if (threadIdx.x >= 32) __syncthreads();
}

TEST_F(emulated_kernel, catches_a_divergent_barrier) {
  EXPECT_DEATH(run(1, threads, leave_before_barrier), "same __syncthreads");
  EXPECT_DEATH(run(1, threads, reach_different_barriers), "same __syncthreads");
}

__global__ void vote_in_halves(int* output) {
  const unsigned half = threadIdx.x % 32 < 16 ? 0x0000FFFF : 0xFFFF0000;
  output[threadIdx.x] = static_cast<int>(__ballot_sync(half, threadIdx.x % 4 == 0));
}

__global__ void shuffle_down(int* output) {
  output[threadIdx.x] = __shfl_down_sync(full_warp, static_cast<int>(threadIdx.x), 2);
}

TEST_F(emulated_kernel, lanes_exchange_values) {
  const auto ballots = tabulate(threads, [](int i) { return i % 32 < 16 ? 0x1111 : 0x11110000; });
  const auto shuffled = tabulate(threads, [](int i) { return i % 32 < 30 ? i + 2 : i; });
  EXPECT_EQ(failing_schedules([&] { return run(1, threads, vote_in_halves) == ballots; }), 0);
  EXPECT_EQ(failing_schedules([&] { return run(1, threads, shuffle_down) == shuffled; }), 0);
}

__global__ void shuffle_across(int* output) {
  output[threadIdx.x] = __shfl_xor_sync(full_warp, static_cast<int>(threadIdx.x), 17);
}

/// Bit 0 is whether `chosen` is in the thread's warp, and bit 1 whether it is in the block.
__global__ void look_for_thread(int* output, unsigned chosen) {
  const int in_warp = __any_sync(full_warp, threadIdx.x == chosen);
  output[threadIdx.x] = in_warp + 2 * __syncthreads_or(threadIdx.x == chosen);
}

TEST_F(emulated_kernel, lanes_swap_values_and_find_whether_any_thread_agrees) {
  const auto swapped = tabulate(threads, [](int i) { return i ^ 17; });
  const auto found = tabulate(threads, [](int i) { return i < 32 ? 2 : 3; });
  const std::vector none(threads, 0);
  EXPECT_EQ(failing_schedules([&] { return run(1, threads, shuffle_across) == swapped; }), 0);
  EXPECT_EQ(failing_schedules([&] { return run(1, threads, look_for_thread, 40U) == found; }), 0);
  EXPECT_EQ(failing_schedules([&] { return run(1, threads, look_for_thread, 99U) == none; }), 0);
}

__global__ void shuffle_in_low_half(int* /*output*/, unsigned mask, unsigned distance) {
  if (threadIdx.x < 16) __shfl_down_sync(mask, 1, distance);
}

TEST_F(emulated_kernel, catches_a_wrong_warp_mask) {
  EXPECT_DEATH(run(1, 32, shuffle_in_low_half, full_warp, 0U), "never arrived");
  EXPECT_DEATH(run(1, 32, shuffle_in_low_half, 0xFFFFU, 1U), "outside its mask");
  EXPECT_DEATH(run(1, 32, shuffle_in_low_half, 0xFFU, 0U), "its own warp mask");
}

__global__ void load_misaligned(int* output) {
  *output = __ldg(reinterpret_cast<const int*>(reinterpret_cast<const char*>(output) + 2));
}

__global__ void load_misaligned_from_l2(int* output) {
  *output = __ldcg(reinterpret_cast<const int*>(reinterpret_cast<const char*>(output) + 2));
}

TEST_F(emulated_kernel, catches_a_misaligned_load) {
  EXPECT_DEATH(run(1, 2, load_misaligned_from_l2), "misaligned");
  EXPECT_DEATH(run(1, 2, load_misaligned), "misaligned");
}

__global__ void update_atomically(int* output) {
  atomicAdd(output, 2);
  atomicMax(output + 1, static_cast<int>(threadIdx.x));
  atomicMin(output + 2, -static_cast<int>(threadIdx.x));
  atomicOr(output + 3, 1 << threadIdx.x % 4);
}

TEST_F(emulated_kernel, atomics_do_not_race) {
  std::vector<int> cells = run(3, threads, update_atomically);
  cells.resize(4);
  EXPECT_EQ(cells, (std::vector{2 * 3 * threads, threads - 1, 1 - threads, 15}));
}

__global__ void find_extremes(long long* extremes) {
  const long long mine = (static_cast<long long>(threadIdx.x) - 1) * (1LL << 40);
  atomicMin(extremes, mine);
  atomicMax(extremes + 1, mine);
}

TEST_F(emulated_kernel, atomics_order_signed_64_bit_values) {
  void* pinned = nullptr;
  ASSERT_EQ(cudaMallocHost(&pinned, 2 * sizeof(long long)), cudaSuccess);
  auto* const extremes = static_cast<long long*>(pinned);
  extremes[0] = extremes[1] = 0;
  launch_on(nullptr, 1, 4, find_extremes, extremes);
  cudaStreamSynchronize(nullptr);
  EXPECT_EQ(extremes[0], -(1LL << 40));
  EXPECT_EQ(extremes[1], 2LL << 40);
  cudaFreeHost(pinned);
}

__global__ void update_every_kind_of_memory(int* output) {
  __shared__ int slot;
  for (int* const cell : {&slot, dynamic_ints(), output}) {
    atomicAdd(cell, 1);
    atomicExch(cell, 1);
    atomicCAS(cell, 1, 2);
    atomicOr(cell, 1);
    atomicMin(cell, 1);
    atomicMax(cell, 1);
  }
}

TEST_F(emulated_kernel, counts_only_the_atomics_outside_shared_memory) {
  const device_ints output(1);
  launch_with_shared(2, threads, sizeof(int), update_every_kind_of_memory, output.get());
  launch_with_shared(1, threads, sizeof(int), update_every_kind_of_memory, output.get());
  EXPECT_EQ(activity_so_far().global_atomics, 3 * threads * 6);
}

/// Every thread writes a 1, and whichever block finishes last adds them all up.
__global__ void sum_in_last_block(int* ones, int* blocks_done, int* total, bool with_barrier) {
  ones[blockIdx.x * threads + threadIdx.x] = 1;
  if (with_barrier) __syncthreads();
  bool is_last = false;
  if (threadIdx.x == 0) {
    __threadfence();
    is_last = atomicAdd(blocks_done, 1) == static_cast<int>(gridDim.x) - 1;
  }
  if (with_barrier) is_last = __syncthreads_or(is_last) != 0;
  if (!is_last || threadIdx.x != (with_barrier ? threads - 1 : 0)) return;
  for (unsigned i = 0; i < gridDim.x * threads; ++i) *total += __ldcg(ones + i);
}

TEST_F(emulated_kernel, the_last_block_sees_what_all_blocks_wrote_before_their_barrier) {
  const auto is_right = [](bool barrier) {
    const device_ints blocks_done(std::vector{0});
    const device_ints total(std::vector{0});
    run(5, threads, sum_in_last_block, blocks_done.get(), total.get(), barrier);
    return total.read() == std::vector{5 * threads};
  };
  EXPECT_EQ(failing_schedules([&] { return is_right(true); }), 0);
  expect_race_is_caught([&] { return is_right(false); });
}

#ifdef __SANITIZE_THREAD__
__global__ void add_without_atomics(int* output) { ++*output; }

TEST_F(emulated_kernel, catches_an_addition_that_is_not_atomic) {
  expect_race_is_caught([] { return run(1, threads, add_without_atomics)[0] == threads; });
}
#endif

constexpr int triangle(int n) { return n * (n + 1) / 2; }

/// Sums 2, 4, 6, ... from 0, and then 1, 2, 3, ... from 1000.
__global__ void scan_twice(int* output, bool with_barrier) {
  using scan = cub::BlockScan<int, threads>;
  __shared__ scan::TempStorage storage;
  const int mine = static_cast<int>(threadIdx.x) + 1;
  int first = 0, second = 0;
  scan(storage).ExclusiveScan(2 * mine, second, 0, std::plus{});
  if (with_barrier) __syncthreads();
  scan(storage).ExclusiveScan(mine, first, 1000, std::plus{});
  output[threadIdx.x] = first + second;
}

TEST_F(emulated_cub, block_scan_needs_a_barrier_before_its_storage_is_reused) {
  const auto expected = tabulate(threads, [](int i) { return 1000 + 3 * triangle(i); });
  EXPECT_EQ(failing_schedules([&] { return run(1, threads, scan_twice, true) == expected; }), 0);
  expect_race_is_caught([&] { return run(1, threads, scan_twice, false) == expected; });
}

__global__ void scan_warp_twice(int* output, bool with_barrier) {
  using scan = cub::WarpScan<int>;
  __shared__ scan::TempStorage storage;
  const int mine = static_cast<int>(threadIdx.x) + 1;
  int first = 0, second = 0, total = 0;
  scan(storage).ExclusiveScan(2 * mine, second, 0, std::plus{}, total);
  if (with_barrier) __syncwarp();
  scan(storage).ExclusiveScan(mine, first, 1000, std::plus{}, total);
  output[threadIdx.x] = first + second + total;
}

TEST_F(emulated_cub, warp_scan_needs_a_barrier_before_its_storage_is_reused) {
  const auto expected = tabulate(32, [](int i) { return 1000 + 3 * triangle(i) + triangle(32); });
  EXPECT_EQ(failing_schedules([&] { return run(1, 32, scan_warp_twice, true) == expected; }), 0);
  expect_race_is_caught([&] { return run(1, 32, scan_warp_twice, false) == expected; });
}

__global__ void reduce_twice(int* output, bool with_barrier) {
  using reduce = cub::BlockReduce<int, threads>;
  __shared__ reduce::TempStorage storage;
  const int first = reduce(storage).Reduce(1, std::plus{});
  if (with_barrier) __syncthreads();
  const int second = reduce(storage).Reduce(3, std::plus{});
  output[threadIdx.x] = first == threads && second == 3 * threads;
}

TEST_F(emulated_cub, block_reduce_needs_a_barrier_before_its_storage_is_reused) {
  EXPECT_EQ(failing_schedules([] { return run(1, threads, reduce_twice, true)[0] == 1; }), 0);
  expect_race_is_caught([] { return run(1, threads, reduce_twice, false)[0] == 1; });
}

TEST_F(emulated_cub, block_reduce_answers_only_in_thread_0) {
  EXPECT_EQ(run(1, threads, reduce_twice, true), tabulate(threads, [](int i) { return i == 0; }));
}

/// Gives thread 0 the reduction, and the others the scan, of ones under subtraction.
__global__ void subtract_ones(int* output) {
  using reduce = cub::BlockReduce<int, threads>;
  using scan = cub::BlockScan<int, threads>;
  __shared__ reduce::TempStorage reduce_storage;
  __shared__ scan::TempStorage scan_storage;
  scan(scan_storage).ExclusiveScan(1, output[threadIdx.x], 0, std::minus{});
  const int reduced = reduce(reduce_storage).Reduce(1, std::minus{});
  if (threadIdx.x == 0) output[0] = reduced;
}

TEST_F(emulated_cub, an_operation_that_is_not_associative_differs_from_a_plain_loop) {
  const std::vector<int> results = run(1, threads, subtract_ones);
  EXPECT_NE(results.front(), 2 - threads);
  EXPECT_NE(results.back(), 1 - threads);
}

TEST_F(emulated_cub, catches_a_block_of_the_wrong_size) {
  EXPECT_DEATH(run(1, threads / 2, scan_twice, true), "BlockScan has the wrong block size");
  EXPECT_DEATH(run(1, threads / 2, reduce_twice, true), "BlockReduce has the wrong block size");
}

}  // namespace
}  // namespace cuda_emulator::test
