#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/thread_pool.hpp"
#include "cuda/runtime/stream.hpp"
#include "densefold/memory.hpp"

namespace densefold::detail::cuda {

/// `memcpy`, on several threads if it is long: one thread cannot keep up with the bus.
void copy_on_host(thread_pool& threads, void* to, const void* from, std::uint64_t size_bytes);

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

  /// Waits for every slot.
  void flush();
  /// Once the stream is idle: gives up the downloads that have not been flushed.
  void forget() noexcept;

 private:
  struct slot {
    marker copied;
    bool is_in_flight = false;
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
  std::size_t oldest_ = 0;
  bool was_refused_ = false;
};

}  // namespace densefold::detail::cuda
