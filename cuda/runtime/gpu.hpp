#pragma once

#include <cstdint>

#include "base/thread_pool.hpp"
#include "cuda/runtime/allocator.hpp"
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
  bool is_in_managed_mode() const { return mode_ == gpu_memory::managed; }

  /// The most events that one round of kernels takes, if the budget allows.
  std::uint64_t chunk_events() const { return chunk_events_; }

  workspace& scratch() { return scratch_; }
  /// For the caller to keep. Not counted among the allocations, or against the budget.
  storage allocate(std::uint64_t size_bytes, memory_kind memory) {
    return allocator_.allocate(size_bytes, memory);
  }

  /// For kernels and small copies: the caller's stream, if there is one.
  const stream& work() const { return work_; }
  /// For copies of input and of output, which overlap the kernels on `work`.
  const stream& uploads() const { return uploads_; }
  const stream& downloads() const { return downloads_; }

  /// Makes later work wait for what is now on the caller's stream. Every call starts with this.
  void follow_caller() const;

  /// Blocks, and is counted in the costs.
  template <class StreamOrMarker>
  void wait_for(const StreamOrMarker& point) {
    ++costs_.waits;
    point.wait();
  }
  void wait_for_work() { wait_for(work_); }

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
  void finish_downloads();
  /// @}

  /// Copies on the host into managed memory, which will migrate to the device. Counts as an upload.
  void stage(std::byte* to, const buffer& from);

  /// Waits for all three streams, whatever their errors, and gives up unfinished downloads.
  void abandon_work() noexcept;

 private:
  int device_;
  call_costs& costs_;
  gpu_memory mode_;
  std::uint64_t chunk_events_;
  stream callers_;
  marker callers_work_;
  stream work_;
  stream uploads_;
  stream downloads_;
  allocator allocator_;
  workspace scratch_;
  thread_pool threads_;  ///< Not counted in the report, where `launches` means kernels.
  pinned_ring upload_ring_;
  pinned_ring download_ring_;
};

}  // namespace densefold::detail::cuda
