#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "cpu/decode/kernels.hpp"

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

  /// Decodes from the front of `words`, and removes what it takes, until they run out or it is at
  /// least half full. It must have room for the events of two words.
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

}  // namespace densefold::detail::cpu
