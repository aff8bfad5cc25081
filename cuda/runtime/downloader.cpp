#include "cuda/runtime/downloader.hpp"

#include <algorithm>

#include "cuda/runtime/memory.hpp"

namespace densefold::detail::cuda {
namespace {

constexpr std::uint64_t max_batch_bytes = std::uint64_t{16} << 20;

}  // namespace

void downloader::set_outputs(const buffer& target, std::uint64_t output_bytes) {
  target_ = target;
  output_bytes_ = output_bytes;
  route_ = is_resident(target.memory) || target.size_bytes == 0 ? route::in_place : route::copied;
  if (target.memory == memory_kind::managed && device_.is_in_managed_mode()) {
    const bool can_stay = target.size_bytes <= device_.scratch().budget_bytes() / 4;
    route_ = can_stay ? route::prefetched : route::returned;
  }
}

void downloader::arrange(arrangement& memory, std::uint64_t at_once, std::uint64_t total) {
  batch_ = at_once;
  if (route_ == route::prefetched) memory.set_aside(target_.size_bytes);
  if (!needs_download()) return;
  batch_ = std::min(at_once, std::max<std::uint64_t>(max_batch_bytes / output_bytes_, 1));
  num_buffers_ = total > batch_ ? depth : 1;
  const std::uint64_t size_bytes = num_buffers_ * batch_ * output_bytes_;
  if (route_ == route::copied) {
    buffers_ = memory.take<std::byte>(size_bytes);
  } else {
    memory.set_aside(size_bytes);
  }
}

void downloader::start() {
  turn_ = 0;
  if (route_ == route::copied && is_pageable(target_.memory)) {
    device_.reserve_downloads(batch_ * output_bytes_);
  }
}

void* downloader::open(std::uint64_t first, std::uint64_t count) {
  opened_ = to_write(target_.data + first * output_bytes_, count * output_bytes_, target_.memory);
  if (needs_download()) device_.work().follow(departed_[turn_]);
  if (route_ == route::copied) return current_buffer();
  if (route_ != route::in_place) prefetch_to_device(opened_, device_.device(), device_.work());
  return opened_.data;
}

const stream& downloader::send() {
  if (!needs_download()) return device_.work();
  const stream& downloads = device_.downloads();
  device_.work().mark(written_);
  downloads.follow(written_);
  if (route_ == route::copied) {
    device_.download_behind(opened_, current_buffer());
  } else {
    prefetch_to_host(opened_, downloads);
  }
  downloads.mark(departed_[turn_]);
  turn_ = (turn_ + 1) % num_buffers_;
  return downloads;
}

}  // namespace densefold::detail::cuda
