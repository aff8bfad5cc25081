#pragma once

// Packed bits on the host, 64 at a time, at any alignment.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "base/host_device.hpp"

namespace densefold::detail {

static_assert(std::endian::native == std::endian::little,
              "bit i of a word must be bit i in memory");

inline constexpr std::uint64_t all_ones = ~std::uint64_t{0};

constexpr std::uint64_t bytes_for(std::uint64_t num_bits) { return (num_bits + 7) / 8; }
constexpr std::uint64_t words_for(std::uint64_t num_bits) { return (num_bits + 63) / 64; }

DENSEFOLD_HOST_DEVICE constexpr std::uint64_t round_up(std::uint64_t size, std::uint64_t unit) {
  return (size + unit - 1) / unit * unit;
}

/// The lowest `count` bits, or all if there are fewer.
DENSEFOLD_HOST_DEVICE constexpr std::uint64_t low_bits(std::uint64_t count) {
  return count < 64 ? ~(all_ones << count) : all_ones;
}

/// `word`, and a copy of it every `stride` bits.
constexpr std::uint64_t repeated(std::uint64_t word, std::uint64_t stride) {
  for (; stride < 64; stride *= 2) word |= word << stride;
  return word;
}

/// A division, for divisors that are nearly always powers of two.
inline std::uint64_t quick_divide(std::uint64_t dividend, std::uint64_t divisor) {
  return (divisor & (divisor - 1)) == 0 ? dividend >> std::countr_zero(divisor)
                                        : dividend / divisor;
}

/// The first `num_bytes` bytes, which are 1 to 7, with zeros above them. The pieces may overlap.
[[gnu::noinline]] inline std::uint64_t load_short_word(const std::byte* from,
                                                       std::uint64_t num_bytes) {
  const auto piece = [from](auto value, std::uint64_t at) {
    std::memcpy(&value, from + at, sizeof(value));
    return std::uint64_t{value} << (8 * at);
  };
  if (num_bytes >= 4) return piece(std::uint32_t{}, 0) | piece(std::uint32_t{}, num_bytes - 4);
  if (num_bytes >= 2) return piece(std::uint16_t{}, 0) | piece(std::uint16_t{}, num_bytes - 2);
  return piece(std::uint8_t{}, 0);
}

[[gnu::noinline]] inline void store_short_word(std::uint64_t word, std::byte* to,
                                               std::uint64_t num_bytes) {
  const auto piece = [=](std::size_t size, std::uint64_t at) {
    const std::uint64_t value = word >> (8 * at);
    std::memcpy(to + at, &value, size);
  };
  if (num_bytes >= 4) return piece(4, 0), piece(4, num_bytes - 4);
  if (num_bytes >= 2) return piece(2, 0), piece(2, num_bytes - 2);
  piece(1, 0);
}

/// Touches 8 bytes, or only `room` if that is less. There must be room for one.
inline std::uint64_t load_word(const std::byte* from, std::uint64_t room = 8) {
  if (room < 8) [[unlikely]]
    return load_short_word(from, room);
  std::uint64_t word = 0;
  std::memcpy(&word, from, 8);
  return word;
}

inline void store_word(std::uint64_t word, std::byte* to, std::uint64_t room = 8) {
  if (room < 8) [[unlikely]]
    return store_short_word(word, to, room);
  std::memcpy(to, &word, 8);
}

/// Word `index` of a bitmap of `num_bits`, with zeros past its end.
inline std::uint64_t word_of(const std::byte* bits, std::uint64_t num_bits, std::uint64_t index) {
  const std::uint64_t remaining = num_bits - 64 * index;
  return load_word(bits + 8 * index, bytes_for(remaining)) & low_bits(remaining);
}

/// Gives the bits [begin, end) the value `value`, and leaves the others alone.
inline void fill_bits(std::byte* bits, std::uint64_t begin, std::uint64_t end, bool value) {
  if (begin >= end) return;
  const std::byte filler = value ? std::byte{0xFF} : std::byte{0};
  const auto blend = [filler](std::byte& target, std::byte mask) {
    target = (target & ~mask) | (filler & mask);
  };
  const std::uint64_t first = begin / 8;
  const std::uint64_t last = (end - 1) / 8;
  const std::byte head = std::byte{0xFF} << (begin % 8);
  const std::byte tail = std::byte{0xFF} >> (7 - (end - 1) % 8);
  if (first == last) return blend(bits[first], head & tail);
  blend(bits[first], head);
  std::memset(bits + first + 1, std::to_integer<int>(filler), last - first - 1);
  blend(bits[last], tail);
}

}  // namespace densefold::detail
