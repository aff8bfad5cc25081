#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "cuda/runtime/gpu.hpp"
#include "dispatch/buffer.hpp"

namespace densefold::detail::cuda {

/// Brings many buffers to the device in one copy, by packing them into a block of pinned memory.
/// Those that kernels can read stay where they are. It keeps its memory when it is used again.
class packed_upload {
 public:
  explicit packed_upload(gpu& device) : device_(device) {}

  /// Unless `may_read_pinned`, pinned buffers are copied in the order of the stream, each by
  /// itself.
  void begin(bool may_read_pinned);
  /// Returns a number for `on_device`.
  std::size_t add(const buffer& source);
  /// Call this after the last `add`. The block starts with `head_bytes` that are the caller's to
  /// fill.
  void close(std::uint64_t head_bytes);

  std::uint64_t pinned_bytes() const { return packed_bytes_; }
  std::uint64_t uploaded_bytes() const { return total_bytes_; }

  void arrange(arrangement& memory);
  std::byte* head_on_device() const { return on_device_; }
  const std::byte* on_device(std::size_t number) const;

  /// Packs the buffers into `pinned`, after its head, and queues the copies on the work stream.
  void send(std::byte* pinned);

 private:
  enum class route : std::uint8_t { in_place, prefetched, copied, packed };

  /// Buffers that follow one another, as the samples of one array do.
  struct run {
    buffer source;
    enum route route = route::in_place;
    std::uint64_t offset = 0;  ///< In the block on the device.
  };
  struct part {
    std::size_t run = 0;
    std::uint64_t offset = 0;
  };

  void pack(std::byte* pinned, std::uint64_t first, std::uint64_t end);

  gpu& device_;
  bool may_read_pinned_ = false;
  std::vector<run> runs_;
  std::vector<part> parts_;
  std::vector<std::size_t> packed_runs_;
  std::uint64_t packed_bytes_ = 0;
  std::uint64_t total_bytes_ = 0;
  std::uint64_t prefetched_bytes_ = 0;
  std::byte* on_device_ = nullptr;
};

}  // namespace densefold::detail::cuda
