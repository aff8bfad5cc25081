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

}  // namespace

std::uint64_t count_items(const input& in) {
  if (!is_raw(in.encoding)) return in.events.count;
  return in.parts.empty() ? 0 : in.parts[0].size_bytes / raw_word_bytes(in.encoding);
}

std::uint64_t uploader::load(const input& in, std::uint64_t planned_items) {
  input_ = in;
  items_ = count_items(in);
  planned_items_ = planned_items;
  route_ = choose_route();
  num_chunks_ = num_sent_ = num_given_ = num_staying_ = 0;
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
  if (!std::ranges::all_of(input_.parts, is_resident, &buffer::memory)) return route::copied;
  const auto is_paged = [&](const buffer& part) { return device_.pages().is_paged(part); };
  return std::ranges::any_of(input_.parts, is_paged) ? route::prefetched : route::in_place;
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
  return size_bytes;
}

std::uint64_t uploader::num_buffers() const {
  return std::min(depth, divide_up(planned_items_, chunk_items_));
}

void uploader::arrange(arrangement& memory, std::uint64_t chunk_items) {
  chunk_items_ = chunk_items;
  if (route_ == route::copied) {
    buffers_ = memory.take<std::byte>(num_buffers() * buffer_bytes());
  } else if (route_ == route::prefetched) {
    memory.set_aside(num_buffers() * buffer_bytes() + device_.edge_bytes(input_.parts.size()));
  }
}

void uploader::start() {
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

// As many of the first chunks as the budget allows stay on the device, so that the next call need
// not upload them. The last chunks would be no use: a second pass would evict them before it
// reached them.
void uploader::choose_what_stays() {
  const std::uint64_t spare = device_.scratch().spare_bytes();
  const std::uint64_t room =
      less_or_zero(spare + num_buffers() * buffer_bytes(), kept_bytes_) / buffer_bytes();
  num_staying_ = num_chunks_ <= room ? num_chunks_ : less_or_zero(room, depth);
  if (device_.pages().passes(input_.parts[0])) num_staying_ = 0;  // It is part of a larger batch.
  kept_bytes_ += num_staying_ * buffer_bytes();
  for (std::size_t i = 0; i < input_.parts.size() && num_staying_ < num_chunks_; ++i) {
    const std::uint64_t offset = num_staying_ * chunk_items_ * stride_of(i);
    const buffer rest = input_.parts[i].subrange(offset, input_.parts[i].size_bytes - offset);
    device_.pages().pass_through({&rest, 1});
  }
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
  if (route_ != route::copied) return placed;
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
    } else if (number - depth >= num_staying_) {
      device_.wait_for(buffer_free);
      device_.pages().release(num_fetches_after_[number % depth]);
    }
  }
  const input_chunk source = source_of(number);
  const input_chunk target = resident(number);
  for (std::size_t i = 0; i < input_.parts.size(); ++i) {
    if (route_ == route::copied) {
      device_.upload_ahead(target.parts[i].data, source.parts[i]);
    } else {
      device_.pages().fetch(source.parts[i], uploads);
    }
  }
  num_fetches_after_[number % depth] = device_.pages().num_fetches();
  uploads.mark(arrived_[number % depth]);
}

void uploader::stop() {
  if (num_sent_ > num_given_) device_.wait_for(device_.uploads());
  if (route_ == route::prefetched && num_sent_ > num_staying_) {
    device_.wait_for_work();
    device_.pages().release();
  }
  num_chunks_ = num_sent_ = num_given_ = 0;
}

}  // namespace densefold::detail::cuda
