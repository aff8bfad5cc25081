#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/host_memory.hpp"
#include "cpu/decode/kernels.hpp"
#include "cpu/resources.hpp"
#include "dispatch/buffer.hpp"
#include "dispatch/job/host_kernels.hpp"
#include "dispatch/operations/event_math.hpp"
#include "dispatch/operations/evt_words.hpp"

namespace densefold::detail::cpu {

/// Borrowed room for decoded events, filled from the start.
struct event_buffer {
  event_columns columns{};
  std::size_t capacity = 0;
  std::size_t size = 0;

  static constexpr std::size_t bytes_for(std::size_t capacity) {
    return padded(capacity) * (sizeof(std::int64_t) + 2 * sizeof(std::uint16_t) + 1);
  }

  /// In `bytes_for(capacity)` bytes that begin on a cache line.
  static event_buffer in(void* memory, std::size_t capacity) {
    const std::size_t stride = padded(capacity);
    auto* t = static_cast<std::int64_t*>(memory);
    auto* x = reinterpret_cast<std::uint16_t*>(t + stride);
    return {{t, x, x + stride, reinterpret_cast<std::int8_t*>(x + 2 * stride)}, capacity};
  }

  /// Decodes from the front of `words`, and removes what it takes, until they run out or the buffer
  /// is at least half full. The buffer must have room for the events of two words.
  template <class Format>
  void fill(Format format, word_bytes& words, evt_state& state) {
    while (!words.empty()) {
      const std::size_t sure_to_fit = (capacity - size) / Format::max_events_per_word;
      const std::size_t num_bytes = sure_to_fit * sizeof(typename Format::word);
      if (num_bytes < words.size() && 2 * size >= capacity) return;
      const word_bytes taken = words.first(std::min(num_bytes, words.size()));
      size += decode_words(format, taken, state, columns.from(size));
      words = words.subspan(taken.size());
    }
  }

 private:
  /// Each column begins on a cache line.
  static constexpr std::size_t padded(std::size_t capacity) { return (capacity + 63) / 64 * 64; }
};

/// Decodes the raw words that are pushed to an engine, as many at a time as fit the cache. Long
/// inputs are divided among the pool's threads; short ones stay on the calling thread.
class word_decoder final : public raw_decoder {
 public:
  explicit word_decoder(resources& shared) : shared_(shared) {}

  void begin() override;
  void attach(const input& in) override;

  /// Gives plain columns. It may use the pool, so it must not be called from a task.
  event_reader next() override { return next_on(useful_threads()); }
  /// The same on the calling thread, which may be in a task.
  event_reader next_alone() { return next_on(1); }

  const evt_state& state() const override { return state_; }

 private:
  template <class Format>
  struct segment;

  std::size_t useful_threads() const;
  event_reader next_on(std::size_t threads);
  template <class Format>
  void fill(Format format, std::size_t threads);
  template <class Format>
  std::span<segment<Format>> divide(std::size_t threads);
  template <class Format>
  void fill_together(Format format, std::span<segment<Format>> segments);

  resources& shared_;
  host_scratch event_scratch_;
  host_scratch segment_scratch_;
  event_buffer events_;
  void* segments_ = nullptr;
  std::size_t segment_capacity_ = 0;  ///< In events.
  double events_per_word_ = 1;        ///< In the latest round.
  evt_state state_;
  encoding encoding_ = encoding::evt3;
  word_bytes words_;  ///< Those not yet decoded.
};

}  // namespace densefold::detail::cpu
