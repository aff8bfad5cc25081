#include "cuda/runtime/gpu.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/thread_pool.hpp"
#include "cuda/runtime/driver.hpp"
#include "cuda/runtime/memory.hpp"

namespace densefold::detail::cuda {
namespace {

constexpr std::uint64_t default_chunk_events = std::uint64_t{1} << 24;
/// Lets kernels index a chunk with 32 bits, even a chunk of raw words that hold 12 events each.
constexpr std::uint64_t max_chunk_events = std::uint64_t{1} << 28;

/// In the mode `managed` it first marks the pager as in use, since the budget depends on that.
std::uint64_t first_budget(const context_options& options, int device, pager& pages) {
  if (options.memory == gpu_memory::managed) {
    if (!can_oversubscribe(device)) {
      fail<backend_error>("cuda:", device,
                          " cannot oversubscribe or prefetch managed memory, as under WSL and on "
                          "some Jetsons; use the memory mode device, which takes data of any size");
    }
    pages.mark_in_use();
  }
  return workspace::budget_for(options, device);
}

std::uint64_t chunk_events_for(const context_options& options) {
  if (options.chunk_events == 0) return default_chunk_events;
  return std::min(options.chunk_events, max_chunk_events);
}

void count(copy_tally& tally, std::uint64_t size_bytes) {
  ++tally.copies;
  tally.bytes += size_bytes;
}

}  // namespace

gpu::gpu(const backend_settings& settings, int device)
    : options_(settings.options),
      device_(device),
      costs_(settings.costs),
      pages_(device),
      chunk_events_(chunk_events_for(settings.options)),
      multiprocessors_(attribute_of(device, cudaDevAttrMultiProcessorCount)),
      shared_bytes_(attribute_of(device, cudaDevAttrMaxSharedMemoryPerBlockOptin)),
      contexts_own_(callers_stream(options_)),
      callers_(callers_stream(options_)),
      work_(callers_stream(options_)),
      allocator_(settings, device, first_budget(settings.options, device, pages_)),
      scratch_(settings.options, device, allocator_, costs_),
      threads_(settings.pool.counted_in(nullptr)),
      upload_ring_(device, uploads_, threads_, costs_),
      download_ring_(device, downloads_, threads_, costs_) {}

// An event stream that was left midway still has work in flight, and so may a queued job. The
// caller's CUDA stream may already be destroyed.
gpu::~gpu() { drain_own_work(); }

void gpu::drain_own_work() noexcept {
  if (is_forked()) return;
  uploads_.drain();
  downloads_.drain();
  if (our_own_) our_own_->drain();
  if (has_queued_work_ && queued_work_) dismiss(cudaEventSynchronize(queued_work_->get()));
  pages_.finish();
}

void gpu::note_managed_memory(buffers list) {
  if (std::ranges::none_of(list, [&](const buffer& each) { return pages_.is_paged(each); })) return;
  if (pages_.mark_in_use()) scratch_.reconsider_budget();
}

// A budget of only a few blocks cannot allow for all of them, and should still work.
std::uint64_t gpu::edge_bytes(std::uint64_t num_ranges) const {
  return std::min(2 * num_ranges * pages_.block_bytes(), scratch_.budget_bytes() / 16);
}

void gpu::plan_outputs(buffers outputs) {
  std::uint64_t size_bytes = 0;
  for (const buffer& each : outputs) size_bytes += each.size_bytes;
  if (size_bytes > scratch_.budget_bytes() / 4) pages_.pass_through(outputs);
}

bool gpu::follow_caller(bool may_capture) {
  callers_ = callers_stream(options_);
  if (!options_.cuda_stream && !our_own_) our_own_.emplace();
  work_ = stream(options_.cuda_stream || !our_own_ ? callers_.get() : our_own_->get());
  // A graph has scratch of its own, and cannot depend on work outside it.
  if (may_capture && callers_.is_capturing()) return true;
  callers_.require_not_capturing();
  if (has_queued_work_ && queued_work_) {
    work_.follow(*queued_work_);
    // The caller's allocator takes scratch back in the order of the context's stream.
    if (options_.allocator) contexts_own_.follow(*queued_work_);
    has_queued_work_ = !queued_work_->is_reached();
  }
  if (work_.get() != callers_.get()) {
    callers_.mark(callers_work_);
    work_.follow(callers_work_);
  }
  return false;
}

void gpu::leave_queued() {
  if (work_.is_capturing()) return;
  if (!queued_work_) queued_work_.emplace();
  work_.mark(*queued_work_);
  has_queued_work_ = true;
}

void gpu::wait_for_caller() {
  if (work_.get() == callers_.get()) callers_.mark(callers_work_);
  if (!callers_work_.is_reached()) wait_for(callers_work_);
}

void gpu::wait_for_outputs(bool has_downloads) {
  wait_for(has_downloads ? downloads_ : work_);
  finish_downloads(num_downloads());
}

void gpu::grow(storage& own, std::uint64_t size_bytes) {
  release(own);
  std::optional<storage> made = allocator_.try_allocate_scratch(size_bytes);
  if (!made) made = allocator_.try_spill(size_bytes);
  if (!made) throw_out_of_memory(size_bytes, memory_kind::device);
  own = std::move(*made);
  ++costs_.allocations;
}

void gpu::release(storage& own) {
  if (own.size_bytes() > 0) wait_for_work();
  own = {};
}

void gpu::upload(void* to, const void* from, std::uint64_t size_bytes) {
  if (size_bytes == 0) return;
  work_.copy(to, from, size_bytes);
  count(costs_.to_device, size_bytes);
}

void gpu::download(void* to, const void* from, std::uint64_t size_bytes) {
  if (size_bytes == 0) return;
  work_.copy(to, from, size_bytes);
  count(costs_.to_host, size_bytes);
}

void gpu::upload_ahead(std::byte* to, const buffer& from) {
  if (is_pageable(from.memory)) {
    upload_ring_.upload(to, from.data, from.size_bytes);
  } else {
    uploads_.copy(to, from.data, from.size_bytes);
  }
  count(costs_.to_device, from.size_bytes);
}

void gpu::download_behind(const buffer& to, const std::byte* from) {
  if (is_pageable(to.memory)) {
    download_ring_.download(to.data, from, to.size_bytes);
  } else {
    downloads_.copy(to.data, from, to.size_bytes);
  }
  count(costs_.to_host, to.size_bytes);
}

void gpu::abandon_work() noexcept {
  for (const stream* each : {&uploads_, &work_, &downloads_}) {
    ++costs_.waits;
    each->drain();
  }
  upload_ring_.forget();
  download_ring_.forget();
  pages_.finish();
}

}  // namespace densefold::detail::cuda
