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
#include <utility>

#include "base/bit_words.hpp"
#include "cpu/fold/model.hpp"

HWY_BEFORE_NAMESPACE();
namespace densefold::detail::cpu::fold::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// These spans run from the start of some bits to the end of the memory that may be touched, which
/// is often well past the bits.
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

/// At least `strided_fields::max_bits` bits from `position` on, with zeros past the end of `bits`.
HWY_INLINE std::uint64_t bits_at(source bits, std::uint64_t position) {
  return load_word(bits.data() + position / 8, bits.size() - position / 8) >> (position % 8);
}

/// The first position at which `wanted` has a one and `bits` a zero, or `num_bits` if that is less.
HWY_NOINLINE inline std::uint64_t first_miss(source bits, std::uint64_t num_bits,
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

/// Up to this many bits are quicker to take a word at a time than with vectors.
inline constexpr std::uint64_t longest_short_run = 256;

/// How many of the `limit` bits from `begin` on are ones, before the first zero.
HWY_INLINE std::uint64_t count_ones_from(source bits, std::uint64_t begin, std::uint64_t limit,
                                         const byte_pattern& ones) {
  const std::uint64_t skipped = begin % 8;
  const std::uint64_t end = skipped + limit;
  const source run = bits.subspan(begin / 8);
  std::uint64_t word = bits_at(run, 0) | low_bits(skipped);
  std::uint64_t done = 0;
  for (; word == all_ones && done + 64 < end; word = bits_at(run, done += 64)) {
    if (limit <= longest_short_run) continue;
    // Start from the same word again if possible, since it may be aligned.
    const std::uint64_t from = skipped == 0 ? 0 : 64;
    return from + first_miss(run.subspan(from / 8), end - from, ones) - skipped;
  }
  return std::min(done + std::countr_one(word), end) - skipped;
}

HWY_INLINE bool are_all_ones(source bits, std::uint64_t begin, std::uint64_t count,
                             const byte_pattern& ones) {
  if (begin % 8 + count <= 64) return ~bits_at(bits, begin) << (64 - count) == 0;
  return count_ones_from(bits, begin, count, ones) == count;
}

/// Extends each set bit upwards into a run of `length` set bits.
HWY_INLINE std::uint64_t smear(std::uint64_t word, std::uint64_t length) {
  if (length >= 64) return word | -word;
  std::uint64_t done = 1;
  for (; 2 * done <= length; done *= 2) word |= word << done;
  return word | word << (length - done);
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

/// For a few kilobytes, this is quicker than the string instruction that memset turns to.
HWY_NOINLINE inline void fill_bytes(target bytes, std::uint8_t value) {
  const byte_tag d;
  const std::uint64_t lanes = hn::Lanes(d);
  auto* const data = reinterpret_cast<std::uint8_t*>(bytes.data());
  if (bytes.size() < 4 * lanes) {
    std::fill_n(data, bytes.size(), value);
    return;
  }
  const auto store_four = [&](std::uint8_t* to) HWY_ATTR {
    for (std::uint64_t i = 0; i < 4; ++i) hn::StoreU(hn::Set(d, value), d, to + i * lanes);
  };
  std::uint8_t* const last = data + bytes.size() - 4 * lanes;
  hn::StoreU(hn::Set(d, value), d, data);
  for (auto* to = data + -reinterpret_cast<std::uintptr_t>(data) % lanes; to < last;
       to += 4 * lanes) {
    store_four(to);
  }
  store_four(last);
}

HWY_INLINE void zero(target bytes) {
  if (!bytes.empty()) fill_bytes(bytes, 0);
}

/// Writes the first `num_bits` of `pattern`, and zeros to the end of their last byte.
HWY_INLINE void write_pattern(std::byte* bits, std::uint64_t num_bits,
                              const byte_pattern& pattern) {
  // A copy, or every store would make the compiler reload it.
  const byte_pattern repeating = pattern;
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

/// Sets `count` bits, which is at least one. Nothing after them may have been set yet.
HWY_INLINE void append_ones(target bits, std::uint64_t begin, std::uint64_t count) {
  std::byte* to = &bits[begin / 8];
  std::uint64_t word = std::to_integer<std::uint64_t>(*to) | all_ones << (begin % 8);
  count += begin % 8;
  if (count > 64) {
    store_word(std::exchange(word, all_ones), to);
    const std::uint64_t num_bytes = (count - 1) / 64 * 8;
    if (num_bytes > 8) fill_bytes({to + 8, num_bytes - 8}, 0xFF);
    to += num_bytes;
    count -= 8 * num_bytes;
  }
  store_word(word & all_ones >> (64 - count), to, bits.data() + bits.size() - to);
}

}  // namespace densefold::detail::cpu::fold::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
