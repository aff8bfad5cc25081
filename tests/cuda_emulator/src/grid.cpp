// Compiled without ThreadSanitizer, which should see the kernel's accesses and not the scheduler's.
// Code that runs on a fiber avoids library templates, of which the linker might pick a checked
// copy.
#include "grid.hpp"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "cuda_emulator/intrinsics.hpp"
#include "fiber.hpp"
#include "sanitizers.hpp"
#include "shared_memory.hpp"

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace cuda_emulator {
namespace {

enum class progress { ready, at_warp_exchange, at_block_barrier, finished };

struct cuda_thread {
  fiber* stack;  ///< Made on first use and kept for good, parked between blocks.
  std::uint64_t offered;
  uint3 index;
  progress state;
  unsigned rendezvous;            ///< The mask of an exchange, or the line of a barrier.
  unsigned warp_barriers_passed;  ///< In this block.
};

cuda_thread all_threads[max_block_threads];
std::uint64_t exchanged[max_block_threads];
cuda_thread* running = nullptr;
const std::function<void()>* thread_body = nullptr;

// What ThreadSanitizer orders threads by. A thread may reach the next barrier before another has
// left this one, so barriers take turns with two tags.
char block_start_tag, block_end_tag, barrier_tags[2], warp_tags[max_block_threads / warp_size][2];
unsigned barriers_passed = 0;
bool all_agreed = false;  ///< At the last block barrier.

struct address_range {
  std::uintptr_t start;
  std::size_t bytes;
};

address_range shared_ranges[2];
std::size_t global_atomics = 0;  ///< In this grid.

address_range range_of(std::span<const std::byte> memory) {
  return {reinterpret_cast<std::uintptr_t>(memory.data()), memory.size()};
}

void publish(char& tag) {
  if (has_tsan()) __tsan_release(&tag);
}

void observe(char& tag) {
  if (has_tsan()) __tsan_acquire(&tag);
}

void park(progress state, unsigned rendezvous) {
  running->state = state;
  running->rendezvous = rendezvous;
  running->stack->suspend();
}

[[noreturn]] void thread_main() {
  for (;;) {
    observe(block_start_tag);
    running->warp_barriers_passed = 0;
    (*thread_body)();
    publish(block_end_tag);
    park(progress::finished, 0);
  }
}

uint3 coordinates(std::size_t flat, dim3 extent) {
  return {static_cast<unsigned>(flat % extent.x), static_cast<unsigned>(flat / extent.x % extent.y),
          static_cast<unsigned>(flat / extent.x / extent.y)};
}

std::vector<unsigned> running_order(std::size_t count, bool backwards, std::minstd_rand* shuffler) {
  std::vector<unsigned> order(count);
  std::iota(order.begin(), order.end(), 0U);
  if (backwards) std::ranges::reverse(order);
  if (shuffler != nullptr) std::ranges::shuffle(order, *shuffler);
  return order;
}

/// Completes each exchange that all its lanes have reached. Returns whether there was one.
bool complete_exchanges(std::span<cuda_thread> warp) {
  bool any = false;
  for (const cuda_thread& waiter : warp) {
    if (waiter.state != progress::at_warp_exchange) continue;
    const unsigned mask = waiter.rendezvous;
    unsigned arrived = 0;
    for (unsigned lane = 0; lane < warp.size(); ++lane) {
      if (warp[lane].state == progress::at_warp_exchange && warp[lane].rendezvous == mask) {
        arrived |= 1U << lane;
      }
    }
    if (arrived != mask) continue;
    for (unsigned lane = 0; lane < warp.size(); ++lane) {
      if ((mask >> lane & 1) == 0) continue;
      exchanged[&warp[lane] - all_threads] = warp[lane].offered;
      warp[lane].state = progress::ready;
    }
    any = true;
  }
  return any;
}

/// Runs one warp as far as it can go before any other moves, which exposes a missing barrier.
void run_warp(std::span<cuda_thread> warp, std::span<const unsigned> lane_order) {
  do {
    for (const unsigned lane : lane_order) {
      if (lane >= warp.size() || warp[lane].state != progress::ready) continue;
      running = &warp[lane];
      threadIdx = running->index;
      running->stack->resume();
    }
  } while (complete_exchanges(warp));
}

void require_converged(std::span<const cuda_thread> block) {
  for (const cuda_thread& thread : block) {
    if (thread.state == progress::at_warp_exchange) fail("a lane in a warp's mask never arrived");
  }
  for (const cuda_thread& thread : block) {
    if (thread.state != block[0].state || thread.rendezvous != block[0].rendezvous) {
      fail("the threads of a block did not all reach the same __syncthreads");
    }
  }
}

void run_block(std::span<cuda_thread> block, std::span<const unsigned> warp_order,
               std::span<const unsigned> lane_order) {
  publish(block_start_tag);
  do {
    for (cuda_thread& thread : block) thread.state = progress::ready;
    for (const unsigned warp : warp_order) {
      const auto rest = block.subspan(warp * warp_size);
      run_warp(rest.first(std::min<std::size_t>(warp_size, rest.size())), lane_order);
    }
    require_converged(block);
    all_agreed = std::ranges::all_of(block, &cuda_thread::offered);
    ++barriers_passed;
  } while (block[0].state != progress::finished);
  observe(block_end_tag);
}

}  // namespace

unsigned lane_index() { return static_cast<unsigned>(running - all_threads) % warp_size; }

void count_atomic(const void* cell) {
  for (const address_range& shared : shared_ranges) {
    if (reinterpret_cast<std::uintptr_t>(cell) - shared.start < shared.bytes) return;
  }
  ++global_atomics;
}

bool block_barrier(unsigned line, bool agrees) {
  char& tag = barrier_tags[barriers_passed % 2];
  publish(tag);
  running->offered = agrees ? 1 : 0;
  park(progress::at_block_barrier, line);
  observe(tag);
  return all_agreed;
}

void warp_barrier() {
  char& tag = warp_tags[(running - all_threads) / warp_size][running->warp_barriers_passed++ % 2];
  publish(tag);
  warp_exchange(~0U, 0);
  observe(tag);
}

const std::uint64_t* warp_exchange(unsigned mask, std::uint64_t value) {
  if ((mask >> lane_index() & 1) == 0) fail("a lane is missing from its own warp mask");
  running->offered = value;
  park(progress::at_warp_exchange, mask);
  return exchanged + (running - all_threads - lane_index());
}

std::size_t run_grid(const grid& work, schedule order, std::minstd_rand& random) {
  gridDim = work.blocks;
  blockDim = work.threads;
  thread_body = &work.thread_body;
  const std::span block(all_threads, blockDim.x * blockDim.y * blockDim.z);
  for (std::size_t i = 0; i < block.size(); ++i) {
    if (block[i].stack == nullptr) block[i].stack = new fiber(thread_main);
    block[i].index = coordinates(i, blockDim);
  }

  std::minstd_rand* shuffler = order == schedule::shuffled ? &random : nullptr;
  const bool threads_backwards = order == schedule::newest_first;
  const std::size_t block_count = std::size_t{gridDim.x} * gridDim.y * gridDim.z;
  const std::size_t warp_count = (block.size() + warp_size - 1) / warp_size;
  const auto block_order = running_order(block_count, order != schedule::lazy, shuffler);
  const auto warp_order = running_order(warp_count, threads_backwards, shuffler);
  const auto lane_order = running_order(warp_size, threads_backwards, shuffler);

  shared_memory shared(work.kernel, work.dynamic_bytes);
  shared_ranges[0] = range_of(shared.static_part());
  shared_ranges[1] = range_of(shared.dynamic_part());
  global_atomics = 0;
  for (const unsigned flat : block_order) {
    blockIdx = coordinates(flat, gridDim);
    shared.fill_with_poison();
    run_block(block, warp_order, lane_order);
  }
  return global_atomics;
}

}  // namespace cuda_emulator
