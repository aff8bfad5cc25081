#pragma once

// Lookup tables for EVT3. Each maps a mask of eight 16-bit lanes to a 128-bit vector.

#include <array>
#include <cstddef>
#include <cstdint>

namespace densefold::detail::cpu {

using byte_shuffle = std::array<std::uint8_t, 16>;

/// The numbers of the set lanes, rising, and then zeros.
alignas(16) inline constexpr auto set_bits = [] {
  std::array<std::array<std::uint16_t, 8>, 256> table{};
  for (std::size_t mask = 0; mask < table.size(); ++mask) {
    for (std::uint16_t lane = 0, count = 0; lane < 8; ++lane) {
      if ((mask >> lane & 1) != 0) table[mask][count++] = lane;
    }
  }
  return table;
}();

/// Moves the set lanes to the front.
alignas(16) inline constexpr auto packed_lanes = [] {
  std::array<byte_shuffle, 256> table{};
  for (std::size_t mask = 0; mask < table.size(); ++mask) {
    for (std::size_t byte = 0; byte < 16; ++byte) {
      table[mask][byte] = 2 * set_bits[mask][byte / 2] + byte % 2;
    }
  }
  return table;
}();

/// Copies each set lane over those up to the next. Lanes before the first come from the last lane
/// of the vector before. An index with its top bit set gives zero.
struct fill_shuffles {
  byte_shuffle own;
  byte_shuffle carried;
};

alignas(32) inline constexpr auto filled_lanes = [] {
  constexpr std::size_t zero = 0x80;
  std::array<fill_shuffles, 256> table{};
  for (std::size_t mask = 0; mask < table.size(); ++mask) {
    for (std::size_t byte = 0, source = zero; byte < 16; ++byte) {
      if ((mask >> byte / 2 & 1) != 0) source = byte - byte % 2;
      table[mask].own[byte] = source + byte % 2;
      table[mask].carried[byte] = source == zero ? 14 + byte % 2 : zero;
    }
  }
  return table;
}();

}  // namespace densefold::detail::cpu
