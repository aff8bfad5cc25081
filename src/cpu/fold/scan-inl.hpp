// Scans and fills of contiguous bits. Compiled once for each instruction set.

#if defined(DENSEFOLD_CPU_FOLD_SCAN) == defined(HWY_TARGET_TOGGLE)
#ifdef DENSEFOLD_CPU_FOLD_SCAN
#undef DENSEFOLD_CPU_FOLD_SCAN
#else
#define DENSEFOLD_CPU_FOLD_SCAN
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <bit>
#include <span>

#include "core/bit_words.hpp"
#include "cpu/fold/model.hpp"

HWY_BEFORE_NAMESPACE();
namespace densefold::detail::cpu::fold::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// From the start of some bits to the end of what may be touched, which is often well past them.
using source = std::span<const std::byte>;
using target = std::span<std::byte>;

/// Capped, so that a mask fits in a word and a vector divides a pattern's block.
using byte_tag = hn::CappedTag<std::uint8_t, 64>;

HWY_INLINE hn::Vec<byte_tag> load_bytes(const std::byte* from) {
  return hn::LoadU(byte_tag(), reinterpret_cast<const std::uint8_t*>(from));
}

HWY_INLINE hn::Mask<byte_tag> non_zero(hn::Vec<byte_tag> bytes) {
  return hn::Ne(bytes, hn::Zero(byte_tag()));
}

/// At least `comb::max_bits` bits from `position` on, with zeros past the end of `bits`.
HWY_INLINE std::uint64_t bits_at(source bits, std::uint64_t position) {
  return load_word(bits.data() + position / 8, bits.size() - position / 8) >> (position % 8);
}

/// The first position at which `wanted` has a one and `bits` a zero, or `num_bits` if that is less.
HWY_INLINE std::uint64_t first_miss(source bits, std::uint64_t num_bits,
                                    const byte_pattern& wanted) {
  const byte_tag d;
  const std::uint64_t lanes = hn::Lanes(d);
  const std::uint64_t end = bytes_for(num_bits);
  const std::byte* const data = bits.data();
  std::uint64_t at = 0;
  std::uint64_t phase = 0;
  for (; at + byte_pattern::block <= end; at += byte_pattern::block) {
    auto misses = hn::Zero(d);
    for (std::uint64_t i = 0; i < byte_pattern::block; i += lanes) {
      misses = hn::Or(misses,
                      hn::AndNot(load_bytes(data + at + i), load_bytes(wanted.bytes + phase + i)));
    }
    if (!hn::AllFalse(d, non_zero(misses))) break;
    phase = wanted.next_phase(phase);
  }

  // The answer is now less than a block away.
  const std::byte* pattern = wanted.bytes + phase;
  for (; at < end && at + lanes <= bits.size(); at += lanes, pattern += lanes) {
    const auto misses = hn::AndNot(load_bytes(data + at), load_bytes(pattern));
    const std::intptr_t lane = hn::FindFirstTrue(d, non_zero(misses));
    if (lane < 0) continue;
    const auto missing = std::to_integer<unsigned>(pattern[lane] & ~data[at + lane]);
    return std::min(8 * (at + lane) + std::countr_zero(missing), num_bits);
  }
  for (; at < end; at += 8, pattern += 8) {
    const std::uint64_t misses = load_word(pattern) & ~bits_at(bits, 8 * at);
    if (misses != 0) return std::min(8 * at + std::countr_zero(misses), num_bits);
  }
  return num_bits;
}

/// How many of the `limit` bits from `begin` on are ones, before the first zero.
HWY_INLINE std::uint64_t count_ones_from(source bits, std::uint64_t begin, std::uint64_t limit,
                                         const byte_pattern& ones) {
  const std::uint64_t head = -begin % 8;
  if (head != 0) {
    const std::uint64_t count = std::countr_one(bits_at(bits, begin));
    if (count < head || limit <= head) return std::min(count, limit);
  }
  return head + first_miss(bits.subspan(bytes_for(begin)), limit - head, ones);
}

/// The index of the last one plus 1, or 0.
inline std::uint64_t bit_width(const std::byte* bits, std::uint64_t num_bits) {
  const byte_tag d;
  const std::uint64_t lanes = hn::Lanes(d);
  std::uint64_t end = num_bits / 8;
  if (num_bits % 8 != 0) {
    const std::uint64_t last = load_word(bits + end, 1) & low_bits(num_bits % 8);
    if (last != 0) return 8 * end + std::bit_width(last);
  }
  while (end >= lanes && hn::AllFalse(d, non_zero(load_bytes(bits + end - lanes)))) end -= lanes;
  while (end > 0) {
    const std::uint64_t count = std::min<std::uint64_t>(end, 8);
    end -= count;
    const std::uint64_t word = load_word(bits + end, count);
    if (word != 0) return 8 * end + std::bit_width(word);
  }
  return 0;
}

/// Writes the first `num_bits` of `pattern`, and zeros to the end of their last byte.
HWY_INLINE void write_pattern(std::byte* bits, std::uint64_t num_bits,
                              const byte_pattern& pattern) {
  const byte_pattern repeating = pattern;  // Or every store would make the compiler reload it.
  std::uint64_t remaining = num_bits / 8;
  std::uint64_t phase = 0;
  for (; remaining >= byte_pattern::block; remaining -= byte_pattern::block) {
    for (std::uint64_t i = 0; i < byte_pattern::block; i += hn::Lanes(byte_tag())) {
      hn::StoreU(load_bytes(repeating.bytes + phase + i), byte_tag(),
                 reinterpret_cast<std::uint8_t*>(bits + i));
    }
    bits += byte_pattern::block;
    phase = repeating.next_phase(phase);
  }
  std::memcpy(bits, repeating.bytes + phase, remaining);
  if (num_bits % 8 != 0) {
    bits[remaining] = repeating.bytes[phase + remaining] & std::byte(low_bits(num_bits % 8));
  }
}

/// Sets the ones of `word`, moved up to `position`. It touches whole words only: a load that
/// straddles two recent stores has to wait for them.
HWY_INLINE void set_bits_at(target bits, std::uint64_t position, std::uint64_t word) {
  const auto merge = [bits](std::uint64_t at, std::uint64_t ones) {
    store_word(load_word(&bits[at], bits.size() - at) | ones, &bits[at], bits.size() - at);
  };
  merge(position / 64 * 8, word << (position % 64));
  const std::uint64_t spill = word >> 1 >> (63 - position % 64);
  if (spill != 0) merge(position / 64 * 8 + 8, spill);
}

/// Sets `count` bits, which is at least one.
HWY_INLINE void set_run(target bits, std::uint64_t begin, std::uint64_t count) {
  if (count <= 64) return set_bits_at(bits, begin, low_bits(count));
  fill_bits(bits.data(), begin, begin + count, true);
}

}  // namespace densefold::detail::cpu::fold::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
