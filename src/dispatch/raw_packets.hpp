#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/errors.hpp"
#include "base/time_bounds.hpp"
#include "densefold/events/decoder.hpp"
#include "densefold/memory.hpp"
#include "dispatch/operations/evt_words.hpp"

namespace densefold::detail {

inline void check_packet(std::string_view call, bytes_view packet) {
  if (packet.memory == memory_kind::device) {
    fail<argument_error>(during(call),
                         "the packet is in device memory; expected what the host can read");
  }
  if (packet.data == nullptr && packet.size > 0) {
    fail<argument_error>(during(call), "the packet of ", packet.size, " bytes is null");
  }
}

/// Reassembles whole words from packets that may be cut anywhere.
class word_joiner {
 public:
  using bytes = std::span<const std::byte>;

  /// The word that `packet` completes, if any, and then its own whole words. The first is valid
  /// until the next call.
  std::array<bytes, 2> split(bytes packet, std::size_t word_size) {
    bytes completed;
    if (num_held_ > 0) {
      const std::size_t used = std::min(word_size - num_held_, packet.size());
      hold(packet.first(used));
      packet = packet.subspan(used);
      if (num_held_ < word_size) return {};
      joined_ = held_;
      completed = bytes(joined_).first(word_size);
      num_held_ = 0;
    }
    hold(packet.last(packet.size() % word_size));
    return {completed, packet.first(packet.size() - num_held_)};
  }

  std::size_t num_held() const { return num_held_; }

 private:
  void hold(bytes part) {
    for (const std::byte value : part) held_.at(num_held_++) = value;
  }

  std::array<std::byte, sizeof(std::uint32_t)> held_{};
  std::array<std::byte, sizeof(std::uint32_t)> joined_{};
  std::size_t num_held_ = 0;
};

}  // namespace densefold::detail

// Exported for densefold::io, but not public.
#pragma GCC visibility push(default)
namespace densefold::detail {

/// What it takes to index a file of raw words, and to decode it from the middle.
struct decoder_access {
  static evt_state& state_of(const events::decoder& decoder);

  /// Skips whole words without decoding them, and returns bounds on their times. Returns nothing,
  /// and changes nothing, if only decoding can tell, as at the stream's start or where its clock
  /// falls.
  static std::optional<time_bounds> skim(events::decoder& decoder, bytes_view words);
};

}  // namespace densefold::detail
#pragma GCC visibility pop
