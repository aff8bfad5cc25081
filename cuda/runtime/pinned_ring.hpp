#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "base/thread_pool.hpp"
#include "cuda/runtime/sizes.hpp"
#include "cuda/runtime/stream.hpp"
#include "densefold/memory.hpp"

namespace densefold::detail::cuda {

/// Calls `copy(offset, size_bytes)` for pieces of a copy on the host, on several threads if it is
/// long: one thread cannot keep up with the bus.
template <class Copy>
void share_copying(const thread_pool& threads, std::uint64_t size_bytes, const Copy& copy) {
  // Each thread copies about 10 GB/s, so this many outrun any bus.
  constexpr unsigned max_copy_threads = 8;
  constexpr std::uint64_t bytes_per_task = std::uint64_t{256} << 10;
  threads.run(max_copy_threads, divide_up(size_bytes, bytes_per_task), [&](std::size_t task) {
    const std::uint64_t offset = task * bytes_per_task;
    copy(offset, std::min(bytes_per_task, size_bytes - offset));
  });
}

void copy_on_host(const thread_pool& threads, void* to, const void* from, std::uint64_t size_bytes);

/// Copies pageable memory across the bus through a ring of pinned *slots*, so that the host copies
/// one slot while others are in flight. If no memory can be pinned, the driver does the same, more
/// slowly.
class pinned_ring {
 public:
  pinned_ring(int device, const stream& on, thread_pool& threads, call_costs& costs)
      : device_(device), stream_(on), threads_(threads), costs_(costs) {}

  /// Prepares for copies of about this size.
  void reserve(std::uint64_t size_bytes);

  /// Has read all of `from` when it returns, if the ring has slots.
  void upload(std::byte* to, const std::byte* from, std::uint64_t size_bytes);
  /// Has written all of `to` after `flush`.
  void download(std::byte* to, const std::byte* from, std::uint64_t size_bytes);

  /// How many slots have been sent so far.
  std::uint64_t num_sent() const { return num_sent_; }
  /// Waits for the first `count` of them.
  void flush(std::uint64_t count);
  /// Once the stream is idle: gives up the downloads that have not been flushed.
  void forget() noexcept;

 private:
  struct slot {
    marker copied;
    mutable_bytes_view destination;  ///< Where a download goes.
  };
  static constexpr std::size_t num_slots = 8;

  /// Waits for the oldest slot, and makes it the newest.
  std::size_t recycle();
  void send(std::size_t index, void* to, const void* from, std::uint64_t size_bytes);
  std::uint64_t slot_bytes() const { return memory_.size_bytes() / num_slots; }
  std::byte* bytes_of(std::size_t index) {
    return static_cast<std::byte*>(memory_.data()) + index * slot_bytes();
  }

  int device_;
  const stream& stream_;
  thread_pool& threads_;
  call_costs& costs_;
  storage memory_;
  std::array<slot, num_slots> slots_;
  std::uint64_t num_sent_ = 0;
  std::uint64_t num_flushed_ = 0;
  bool was_refused_ = false;
};

}  // namespace densefold::detail::cuda
