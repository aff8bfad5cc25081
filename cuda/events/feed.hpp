#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/buffer.hpp"
#include "cuda/events/kernels.hpp"
#include "cuda/runtime/gpu.hpp"

namespace densefold::detail::cuda {

/// Whether kernels can read all of the input where it is.
bool is_resident(const input& in);

/// Cuts pushes into chunks on the device, and keeps what kernels carry between them. Events on the
/// host go up through two buffers by turns, so that one chunk travels while the last is used.
class event_feed {
 public:
  explicit event_feed(gpu& device) : device_(device) {}

  /// Starts a new stream.
  void begin();

  /// Calls `consume(chunk)`, which queues kernels on the work stream and says whether to go on.
  template <class Consumer>
  void push(const input& in, const Consumer& consume) {
    if (in.events.count == 0) return;
    const std::uint64_t most = prepare(in);
    for (std::uint64_t first = 0; first < in.events.count; first += most) {
      if (!consume(next_chunk(in, first, std::min(most, in.events.count - first)))) return;
    }
  }

  std::uint64_t events_seen() const { return events_seen_; }
  stream_state* state() const { return state_; }
  /// Room for the clocks of any chunk of the current push.
  event_clock* tile_clocks() const { return tile_clocks_; }

  /// Waits for the work stream, and returns the state that it left.
  const stream_state& read_state();

 private:
  /// Reserves scratch, and returns how many events go in a chunk.
  std::uint64_t prepare(const input& in);
  event_chunk next_chunk(const input& in, std::uint64_t first, std::uint64_t count);
  event_reader upload(const input& in, std::uint64_t first, std::uint64_t count);

  gpu& device_;
  device_scratch state_scratch_;
  device_scratch clock_scratch_;
  device_scratch upload_scratch_;
  marker buffer_free_;
  marker buffer_filled_;

  stream_state* state_ = nullptr;
  event_clock* tile_clocks_ = nullptr;
  std::array<std::byte*, 2> upload_buffers_{};  ///< The one to fill next is first.
  stream_state host_state_;
  std::uint64_t events_seen_ = 0;
};

}  // namespace densefold::detail::cuda
