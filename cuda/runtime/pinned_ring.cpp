#include "cuda/runtime/pinned_ring.hpp"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "cuda/runtime/memory.hpp"
#include "cuda/runtime/sizes.hpp"

namespace densefold::detail::cuda {
namespace {

constexpr std::uint64_t max_slot_bytes = std::uint64_t{4} << 20;
constexpr std::uint64_t bytes_per_task = std::uint64_t{256} << 10;

}  // namespace

void copy_on_host(thread_pool& threads, void* to, const void* from, std::uint64_t size_bytes) {
  // Each thread copies about 10 GB/s, so this many outrun any bus.
  constexpr unsigned max_copy_threads = 8;
  threads.run(max_copy_threads, divide_up(size_bytes, bytes_per_task), [=](std::size_t task) {
    const std::uint64_t offset = task * bytes_per_task;
    std::memcpy(static_cast<std::byte*>(to) + offset, static_cast<const std::byte*>(from) + offset,
                std::min(bytes_per_task, size_bytes - offset));
  });
}

void pinned_ring::reserve(std::uint64_t size_bytes) {
  const std::uint64_t wanted = std::min(round_up(size_bytes, 256), max_slot_bytes);
  if (wanted <= slot_bytes() || was_refused_) return;
  flush();
  std::optional<storage> made = try_allocate(wanted * num_slots, memory_kind::pinned, device_);
  was_refused_ = !made;
  if (!made) return;
  memory_ = std::move(*made);
  ++costs_.allocations;
}

void pinned_ring::upload(std::byte* to, const std::byte* from, std::uint64_t size_bytes) {
  if (slot_bytes() == 0) return stream_.copy(to, from, size_bytes);
  for (std::uint64_t done = 0; done < size_bytes; done += slot_bytes()) {
    const std::uint64_t length = std::min(slot_bytes(), size_bytes - done);
    const std::size_t index = recycle();
    copy_on_host(threads_, bytes_of(index), from + done, length);
    send(index, to + done, bytes_of(index), length);
  }
}

void pinned_ring::download(std::byte* to, const std::byte* from, std::uint64_t size_bytes) {
  if (slot_bytes() == 0) return stream_.copy(to, from, size_bytes);
  for (std::uint64_t done = 0; done < size_bytes; done += slot_bytes()) {
    const std::uint64_t length = std::min(slot_bytes(), size_bytes - done);
    const std::size_t index = recycle();
    send(index, bytes_of(index), from + done, length);
    slots_[index].destination = {to + done, length};
  }
}

void pinned_ring::flush() {
  for (std::size_t i = 0; i < num_slots; ++i) recycle();
}

void pinned_ring::forget() noexcept {
  for (slot& each : slots_) {
    each.is_in_flight = false;
    each.destination = {};
  }
}

std::size_t pinned_ring::recycle() {
  const std::size_t index = std::exchange(oldest_, (oldest_ + 1) % num_slots);
  slot& oldest = slots_[index];
  if (std::exchange(oldest.is_in_flight, false)) {
    ++costs_.waits;
    oldest.copied.wait();
  }
  const mutable_bytes_view destination = std::exchange(oldest.destination, {});
  copy_on_host(threads_, destination.data, bytes_of(index), destination.size);
  return index;
}

void pinned_ring::send(std::size_t index, void* to, const void* from, std::uint64_t size_bytes) {
  stream_.copy(to, from, size_bytes);
  stream_.mark(slots_[index].copied);
  slots_[index].is_in_flight = true;
}

}  // namespace densefold::detail::cuda
