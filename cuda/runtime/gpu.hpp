#pragma once

#include <cstdint>
#include <optional>

#include "base/thread_pool.hpp"
#include "cuda/runtime/allocator.hpp"
#include "cuda/runtime/pager.hpp"
#include "cuda/runtime/pinned_ring.hpp"
#include "cuda/runtime/stream.hpp"
#include "cuda/runtime/workspace.hpp"
#include "dispatch/backends.hpp"

namespace densefold::detail::cuda {

/// What the engines share: a device, its streams and memory, and the account of what a call costs.
/// The device is current whenever this is used.
class gpu {
 public:
  gpu(const backend_settings& settings, int device);
  ~gpu();

  int device() const { return device_; }
  call_costs& costs() { return costs_; }

  /// The most events that one round of kernels takes, if the budget allows.
  std::uint64_t chunk_events() const { return chunk_events_; }

  bool has_chosen_chunk() const { return options_.chunk_events != 0; }

  gpu_cells cells() const { return options_.cells; }
  std::uint64_t multiprocessors() const { return multiprocessors_; }
  /// The most shared memory that a block can have.
  std::uint64_t shared_bytes() const { return shared_bytes_; }

  pager& pages() { return pages_; }
  /// Call it with an operation's buffers, before the budget is used.
  void note_managed_memory(buffers list);
  /// What to set aside for the blocks that `num_ranges` ranges of managed memory begin and end in.
  std::uint64_t edge_bytes(std::uint64_t num_ranges) const;
  /// Has managed outputs pass through, if together they are too large to stay on the device.
  void plan_outputs(buffers outputs);

  workspace& scratch() { return scratch_; }
  void allow_spills(bool may_spill) { allocator_.allow_spills(may_spill); }
  /// Calls `arrange(arrangement&)` on device memory of the caller's own, which grows if it must. If
  /// the device has no room, it spills.
  template <class Arrange>
  void arrange_in(storage& own, const Arrange& arrange) {
    arrangement needs;
    arrange(needs);
    if (needs.size_bytes() > own.size_bytes()) grow(own, needs.size_bytes());
    arrangement made(own.data());
    arrange(made);
  }
  /// Frees such memory, once the work stream is done with it.
  void release(storage& own);
  /// The same if it has spilled, so that the next operation tries the device again.
  void release_if_spilled(storage& own) {
    if (own.memory() != memory_kind::device) release(own);
  }
  /// For the caller to keep. Not counted among the allocations, or against the budget.
  storage allocate(std::uint64_t size_bytes, memory_kind memory, bool in_stream_order = false) {
    return allocator_.allocate(size_bytes, memory, in_stream_order);
  }

  /// For kernels and small copies: the caller's stream, if there is one.
  const stream& work() const { return work_; }
  /// For copies of input and of output, which overlap the kernels on `work`.
  const stream& uploads() const { return uploads_; }
  const stream& downloads() const { return downloads_; }

  /// Makes later work wait for what is now on the caller's stream, and for the jobs that were
  /// queued on other streams, whose scratch it shares. Every call starts with this. The caller's
  /// stream is the one that the options now name. Returns whether that is being captured, which is
  /// an error unless `may_capture`.
  bool follow_caller(bool may_capture = false);
  /// Says that the work so far is that of a job which no one is waiting for.
  void leave_queued();
  /// Blocks until the caller's stream is idle, so that the host may read what that wrote.
  void wait_for_caller();

  /// Blocks, and is counted in the costs.
  template <class StreamOrMarker>
  void wait_for(const StreamOrMarker& point) {
    ++costs_.waits;
    point.wait();
  }
  void wait_for_work() { wait_for(work_); }
  /// Waits for the work, and then releases the managed input that it has read.
  void end_piece() {
    wait_for_work();
    pages_.release_finished();
  }
  /// Waits for the downloads that follow the work, if there are any, and else for the work.
  void wait_for_outputs(bool has_downloads);

  /// Counted copies on `work`. Host memory must stay as it is until that has been waited for.
  void upload(void* to, const void* from, std::uint64_t size_bytes);
  void download(void* to, const void* from, std::uint64_t size_bytes);

  /// Counted copies on `uploads` and `downloads`. Pageable memory goes by way of pinned memory,
  /// which is reserved first for copies of about that size.
  /// @{
  void reserve_uploads(std::uint64_t size_bytes) { upload_ring_.reserve(size_bytes); }
  void reserve_downloads(std::uint64_t size_bytes) { download_ring_.reserve(size_bytes); }
  void upload_ahead(std::byte* to, const buffer& from);
  void download_behind(const buffer& to, const std::byte* from);
  /// Once the copies that `num_downloads` counted have ended, this puts their bytes in place.
  void finish_downloads(std::uint64_t count) { download_ring_.flush(count); }
  std::uint64_t num_downloads() const { return download_ring_.num_sent(); }
  /// @}

  const thread_pool& threads() const { return threads_; }
  template <class Copy>
  void share_copying(std::uint64_t size_bytes, const Copy& copy) const {
    cuda::share_copying(threads_, size_bytes, copy);
  }

  /// Waits for all that is not on a stream of the caller's, and for the jobs that were queued
  /// there.
  void drain_own_work() noexcept;
  /// Waits for all three streams, whatever their errors, gives up unfinished downloads, and
  /// gives managed memory its owner's advice back.
  void abandon_work() noexcept;

 private:
  void grow(storage& own, std::uint64_t size_bytes);

  const context_options& options_;
  int device_;
  call_costs& costs_;
  pager pages_;
  std::uint64_t chunk_events_;
  std::uint64_t multiprocessors_;
  std::uint64_t shared_bytes_;
  stream contexts_own_;  ///< The caller's stream, when no call names another.
  stream callers_;
  marker callers_work_;
  std::optional<stream> our_own_;  ///< For a context that was given no stream.
  stream work_;
  std::optional<marker> queued_work_;
  bool has_queued_work_ = false;
  stream uploads_;
  stream downloads_;
  allocator allocator_;
  workspace scratch_;
  thread_pool threads_;  ///< Not counted in the report, where `launches` means kernels.
  pinned_ring upload_ring_;
  pinned_ring download_ring_;
};

}  // namespace densefold::detail::cuda
