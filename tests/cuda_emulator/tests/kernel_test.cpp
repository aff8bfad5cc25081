// Kernels and CUB's stand-ins: correct ones pass under every schedule, and planted bugs do not.
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_scan.cuh>

#include <algorithm>
#include <functional>
#include <set>

#include "harness.hpp"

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
  EXPECT_EQ(run(2, 1, read_shared_before_writing), std::vector(2, static_cast<int>(0xA5A5A5A5)));
  EXPECT_EQ(hosts_own_variable, 7);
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

TEST_F(emulated_kernel, catches_a_misaligned_load) {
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
