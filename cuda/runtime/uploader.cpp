#include "cuda/runtime/uploader.hpp"

#include <algorithm>

#include "cuda/runtime/memory.hpp"

namespace densefold::detail::cuda {
namespace {

// A chunk should be large enough for the bus to reach full speed. But nothing overlaps the first
// chunk's upload or the last chunk's kernels, so an input should have several.
constexpr std::uint64_t min_chunk_bytes = std::uint64_t{4} << 20;
constexpr std::uint64_t max_chunk_bytes = std::uint64_t{32} << 20;
constexpr std::uint64_t chunks_wanted = 8;

std::uint64_t raw_word_bytes(encoding raw) {
  return raw == encoding::evt2 ? sizeof(evt2::word) : sizeof(evt3::word);
}

template <class Predicate>
bool all_parts(const input& in, Predicate holds) {
  return std::ranges::all_of(in.parts, holds, &buffer::memory);
}

std::uint64_t offset_in_page(const std::byte* address) {
  return reinterpret_cast<std::uintptr_t>(address) % page_bytes();
}

}  // namespace

bool is_resident(const input& in) {
  return all_parts(in, [](memory_kind memory) { return is_resident(memory); });
}

std::uint64_t count_items(const input& in) {
  if (!is_raw(in.encoding)) return in.events.count;
  return in.parts.empty() ? 0 : in.parts[0].size_bytes / raw_word_bytes(in.encoding);
}

std::uint64_t uploader::load(const input& in, std::uint64_t planned_items) {
  input_ = in;
  items_ = count_items(in);
  planned_items_ = planned_items;
  route_ = choose_route();
  num_chunks_ = num_sent_ = num_given_ = first_unreleased_ = 0;
  const std::uint64_t most = std::min(planned_items, device_.chunk_events());
  if (route_ == route::in_place) return most;

  std::uint64_t item_bytes = 0;
  for (std::size_t i = 0; i < in.parts.size(); ++i) item_bytes += stride_of(i);
  item_bytes = std::max<std::uint64_t>(item_bytes, 1);
  const std::uint64_t chunk_bytes =
      std::clamp(planned_items * item_bytes / chunks_wanted, min_chunk_bytes, max_chunk_bytes);
  return std::min(most, divide_up(chunk_bytes, item_bytes));
}

uploader::route uploader::choose_route() const {
  if (device_.is_in_managed_mode()) {
    const auto is_managed = [](memory_kind memory) { return memory == memory_kind::managed; };
    if (all_parts(input_, is_managed)) return route::prefetched;
    if (all_parts(input_, is_pageable)) return route::restaged;
  }
  return is_resident(input_) ? route::in_place : route::copied;
}

std::uint64_t uploader::stride_of(std::size_t part) const {
  if (is_raw(input_.encoding)) return raw_word_bytes(input_.encoding);
  return input_.events.stride_of(part);
}

std::uint64_t uploader::bytes_of(std::size_t part, std::uint64_t items) const {
  const std::uint64_t stride = stride_of(part);
  return input_.parts[part].size_bytes - (items_ - 1) * stride + (items - 1) * stride;
}

std::uint64_t uploader::buffer_bytes() const {
  std::uint64_t size_bytes = 0;
  for (std::size_t i = 0; i < input_.parts.size(); ++i) {
    size_bytes += round_up(bytes_of(i, chunk_items_), arrangement::alignment);
  }
  // A page that two buffers shared would migrate back and forth.
  return route_ == route::restaged ? round_up(size_bytes, page_bytes()) : size_bytes;
}

std::uint64_t uploader::num_buffers() const {
  return std::min(depth, divide_up(planned_items_, chunk_items_));
}

void uploader::arrange(arrangement& memory, std::uint64_t chunk_items) {
  chunk_items_ = chunk_items;
  if (route_ == route::copied) {
    buffers_ = memory.take<std::byte>(num_buffers() * buffer_bytes());
  } else if (route_ != route::in_place) {
    memory.set_aside(num_buffers() * buffer_bytes());
  }
}

void uploader::start() {
  if (route_ == route::restaged) reserve_managed_buffers();
  for (std::size_t i = 0; i < input_.parts.size() && route_ == route::copied; ++i) {
    if (is_pageable(input_.parts[i].memory)) device_.reserve_uploads(bytes_of(i, chunk_items_));
  }
  num_chunks_ = divide_up(items_, chunk_items_);
  if (route_ == route::in_place) return;
  if (route_ == route::prefetched) choose_what_stays();
  // The caller's work may still be writing the input, and an earlier push may still be reading a
  // buffer.
  device_.work().mark(finished_with_[0]);
  device_.uploads().follow(finished_with_[0]);
}

void uploader::reserve_managed_buffers() {
  const std::uint64_t size_bytes = num_buffers() * buffer_bytes() + page_bytes();
  if (size_bytes > managed_buffers_.size_bytes()) {
    managed_buffers_ = {};
    managed_buffers_ = device_.allocate(size_bytes, memory_kind::managed);
    ++device_.costs().allocations;
  }
  auto* const first = static_cast<std::byte*>(managed_buffers_.data());
  buffers_ = first + page_bytes() - offset_in_page(first);
}

// As many of the first chunks as the budget allows stay on the device, so that the next call need
// not upload them. The last chunks would be no use: a second pass would evict them before it
// reached them.
void uploader::choose_what_stays() {
  const std::uint64_t spare = device_.scratch().spare_bytes();
  const std::uint64_t room =
      less_or_zero(spare + num_buffers() * buffer_bytes(), kept_bytes_) / buffer_bytes();
  first_unreleased_ = num_chunks_ <= room ? num_chunks_ : less_or_zero(room, depth);
  kept_bytes_ += first_unreleased_ * buffer_bytes();
}

input_chunk uploader::source_of(std::uint64_t number) const {
  const std::uint64_t first = number * chunk_items_;
  input_chunk source{.count = std::min(chunk_items_, items_ - first)};
  for (std::size_t i = 0; i < input_.parts.size(); ++i) {
    const buffer& whole = input_.parts[i];
    source.parts.at(i) =
        to_read(whole.data + first * stride_of(i), bytes_of(i, source.count), whole.memory);
  }
  return source;
}

input_chunk uploader::resident(std::uint64_t number) const {
  input_chunk placed = source_of(number);
  if (route_ == route::in_place || route_ == route::prefetched) return placed;
  std::byte* next = buffers_ + number % depth * buffer_bytes();
  for (std::size_t i = 0; i < input_.parts.size(); ++i) {
    placed.parts.at(i).data = next;
    next += round_up(bytes_of(i, chunk_items_), arrangement::alignment);
  }
  return placed;
}

std::optional<input_chunk> uploader::next() {
  if (route_ == route::in_place) {
    return num_given_ < num_chunks_ ? std::optional(resident(num_given_++)) : std::nullopt;
  }
  if (num_given_ == num_chunks_) {
    stop();
    return std::nullopt;
  }
  if (num_given_ > 0) device_.work().mark(finished_with_[(num_given_ - 1) % depth]);
  if (num_sent_ == num_given_) send(num_sent_++);
  device_.work().follow(arrived_[num_given_ % depth]);
  return resident(num_given_++);
}

void uploader::run_ahead() {
  if (route_ == route::in_place) return;
  const std::uint64_t in_use = less_or_zero(num_given_, 1);
  while (num_sent_ < std::min(num_chunks_, in_use + depth)) send(num_sent_++);
}

void uploader::send(std::uint64_t number) {
  const stream& uploads = device_.uploads();
  if (number >= depth) {
    const marker& buffer_free = finished_with_[number % depth];
    if (route_ == route::copied) {
      uploads.follow(buffer_free);
    } else if (number - depth == first_unreleased_) {
      device_.wait_for(buffer_free);
      release(first_unreleased_++);
    }
  }
  const input_chunk source = source_of(number);
  const input_chunk target = resident(number);
  const std::size_t num_parts = input_.parts.size();
  for (std::size_t i = 0; i < num_parts; ++i) {
    if (route_ == route::copied) device_.upload_ahead(target.parts[i].data, source.parts[i]);
    if (route_ == route::restaged) device_.stage(target.parts[i].data, source.parts[i]);
  }
  for (std::size_t i = 0; i < num_parts && route_ != route::copied; ++i) {
    advise_read_mostly(target.parts[i]);
    prefetch_to_device(target.parts[i], device_.device(), uploads);
  }
  uploads.mark(arrived_[number % depth]);
}

void uploader::release(std::uint64_t number) {
  const bool is_followed = route_ == route::prefetched && number + 1 < num_chunks_;
  for (buffer part : resident(number).parts) {
    if (is_followed) {
      // The last page also holds the start of the next chunk, and is released with that chunk.
      part.size_bytes = less_or_zero(part.size_bytes, offset_in_page(part.data + part.size_bytes));
    }
    release_from_device(part);
  }
}

void uploader::stop() {
  if (num_sent_ > num_given_) device_.wait_for(device_.uploads());
  if (route_ != route::copied && first_unreleased_ < num_sent_) {
    device_.wait_for_work();
    while (first_unreleased_ < num_sent_) release(first_unreleased_++);
  }
  num_chunks_ = num_sent_ = num_given_ = 0;
}

}  // namespace densefold::detail::cuda
