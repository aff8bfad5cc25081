#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "cuda/runtime/gpu.hpp"
#include "dispatch/buffer.hpp"

namespace densefold::detail::cuda {

/// The *items* of an input are its events, or its raw words.
std::uint64_t count_items(const input& in);

inline constexpr std::size_t max_parts = 4;

/// A chunk of an input's items, in memory that kernels can read.
struct input_chunk {
  std::array<buffer, max_parts> parts{};
  std::uint64_t count = 0;
};

/// Brings an input to the kernels a chunk at a time, with the next chunks already in flight.
class uploader {
 public:
  explicit uploader(gpu& device) : device_(device) {}

  /// Starts an operation, and forgets any input that the last one left.
  void begin() { kept_bytes_ = num_chunks_ = num_sent_ = num_given_ = 0; }

  /// Takes an input of at least one item, and sizes buffers as if it had `planned_items`. Returns
  /// the most items worth putting in a chunk. Call `arrange` and `start` next.
  std::uint64_t load(const input& in, std::uint64_t planned_items);
  void arrange(arrangement& memory, std::uint64_t chunk_items);
  void start();

  /// The next chunk, or nothing at the end. Valid for the kernels queued before the next call.
  std::optional<input_chunk> next();

  /// Starts uploading later chunks. Best called between queueing kernels and waiting for them.
  void run_ahead();

  /// Gives up the rest of the input.
  void stop();

 private:
  enum class route : std::uint8_t {
    in_place,
    copied,      ///< Into buffers on the device.
    prefetched,  ///< Managed memory: its start stays on the device, and the rest passes through.
  };
  /// One chunk is being read, one is in flight, and one is spare in case of a stall.
  static constexpr std::uint64_t depth = 3;

  route choose_route() const;
  std::uint64_t stride_of(std::size_t part) const;
  std::uint64_t bytes_of(std::size_t part, std::uint64_t items) const;
  std::uint64_t buffer_bytes() const;
  std::uint64_t num_buffers() const;
  input_chunk source_of(std::uint64_t number) const;
  input_chunk resident(std::uint64_t number) const;
  void choose_what_stays();
  void send(std::uint64_t number);

  gpu& device_;
  std::array<marker, depth> arrived_;
  std::array<marker, depth> finished_with_;
  std::array<std::uint64_t, depth> num_fetches_after_{};  ///< The pager's, with each chunk.
  std::uint64_t kept_bytes_ = 0;  ///< Of managed input, left on the device by this operation.

  input input_;
  route route_ = route::in_place;
  std::uint64_t items_ = 0;
  std::uint64_t planned_items_ = 0;
  std::uint64_t chunk_items_ = 1;
  std::byte* buffers_ = nullptr;

  std::uint64_t num_chunks_ = 0;
  std::uint64_t num_sent_ = 0;
  std::uint64_t num_given_ = 0;
  std::uint64_t num_staying_ = 0;  ///< The first chunks of managed input.
};

}  // namespace densefold::detail::cuda
