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

}  // namespace

void copy_on_host(const thread_pool& threads, void* to, const void* from,
                  std::uint64_t size_bytes) {
  share_copying(threads, size_bytes, [=](std::uint64_t offset, std::uint64_t length) {
    std::memcpy(static_cast<std::byte*>(to) + offset, static_cast<const std::byte*>(from) + offset,
                length);
  });
}

void pinned_ring::reserve(std::uint64_t size_bytes) {
  const std::uint64_t wanted = std::min(round_up(size_bytes, 256), max_slot_bytes);
  if (wanted <= slot_bytes() || was_refused_) return;
  flush(num_sent_);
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

void pinned_ring::flush(std::uint64_t count) {
  for (; num_flushed_ < count; ++num_flushed_) {
    const std::size_t index = num_flushed_ % num_slots;
    slot& oldest = slots_.at(index);
    if (!oldest.copied.is_reached()) {
      ++costs_.waits;
      oldest.copied.wait();
    }
    const mutable_bytes_view destination = std::exchange(oldest.destination, {});
    copy_on_host(threads_, destination.data, bytes_of(index), destination.size);
  }
}

void pinned_ring::forget() noexcept {
  for (slot& each : slots_) each.destination = {};
  num_flushed_ = num_sent_;
}

std::size_t pinned_ring::recycle() {
  flush(less_or_zero(num_sent_ + 1, num_slots));
  return num_sent_ % num_slots;
}

void pinned_ring::send(std::size_t index, void* to, const void* from, std::uint64_t size_bytes) {
  stream_.copy(to, from, size_bytes);
  stream_.mark(slots_[index].copied);
  ++num_sent_;
}

}  // namespace densefold::detail::cuda
