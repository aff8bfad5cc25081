// Included once for each of Highway's targets, hence the toggle in place of #pragma once.
#if defined(DENSEFOLD_CPU_WORD_BLOCKS) == defined(HWY_TARGET_TOGGLE)
#ifdef DENSEFOLD_CPU_WORD_BLOCKS
#undef DENSEFOLD_CPU_WORD_BLOCKS
#else
#define DENSEFOLD_CPU_WORD_BLOCKS
#endif

// Raw words are searched a *block* at a time: as many as give a 32-bit mask.

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "cpu/decode/kernels.hpp"
#include "dispatch/operations/event_math.hpp"

#if HWY_TARGET != HWY_SCALAR
HWY_BEFORE_NAMESPACE();
namespace densefold::detail::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr std::size_t block_words = 32;

/// At most 256 bits, so that a block is an even number of vectors.
template <class Lane>
using block_tag = hn::CappedTag<Lane, 32 / sizeof(Lane)>;

/// Words of which a whole block can be read from any position. Past the end are words of type 0xF,
/// which both formats skip.
template <class Format>
class padded_words {
 public:
  using word = typename Format::word;

  explicit padded_words(word_bytes bytes)
      : bytes_(bytes.data()),
        size_(bytes.size() / sizeof(word)),
        tail_begin_(size_ - std::min(size_, block_words)) {
    tail_.fill(std::byte{0xFF});
    std::ranges::copy(bytes.subspan(tail_begin_ * sizeof(word)), tail_.begin());
  }

  std::size_t size() const { return size_; }
  word operator[](std::size_t i) const { return load_unaligned<word>(bytes_ + i * sizeof(word)); }

  const std::byte* block(std::size_t first) const {
    return HWY_LIKELY(first < tail_begin_) ? bytes_ + first * sizeof(word)
                                           : &tail_[(first - tail_begin_) * sizeof(word)];
  }

  /// A run reads its words in one burst, too quickly for the hardware to fetch ahead of it.
  void prefetch(std::size_t first) const {
    constexpr std::size_t line_bytes = 64;
    if (first >= tail_begin_) return;
    for (std::size_t at = 0; at < block_words * sizeof(word); at += line_bytes) {
      hwy::Prefetch(bytes_ + first * sizeof(word) + at);
    }
  }

 private:
  const std::byte* bytes_;
  std::size_t size_;
  std::size_t tail_begin_;
  std::array<std::byte, 2 * block_words * sizeof(word)> tail_;
};

/// Loaded as bytes, since words have no alignment.
template <class D>
HWY_INLINE auto load_words(D d, const std::byte* block, std::size_t first) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(block) + first * sizeof(hn::TFromD<D>);
  return hn::BitCast(d, hn::LoadU(hn::Repartition<std::uint8_t, D>(), bytes));
}

/// Both formats have the type in a word's top four bits.
template <class D, class V>
HWY_INLINE auto has_type(D d, V words, std::uint32_t type) {
  return hn::Eq(hn::ShiftRight<8 * sizeof(hn::TFromD<D>) - 4>(words), hn::Set(d, type));
}

template <class D, class V>
HWY_INLINE auto is_evt2_event(D d, V words) {
  static_assert(evt2::cd_off == 0 && evt2::cd_on == 1);
  return hn::Eq(hn::ShiftRight<29>(words), hn::Zero(d));
}

/// A mask of the TIME_HIGH words that differ from `high`, ignoring the wraps in its upper bits.
template <class Format, class D, class V>
HWY_INLINE auto changes_high(D d, V words, std::uint64_t high) {
  constexpr std::uint32_t range = 1 << Format::high_bits;
  const auto repeat = hn::Set(d, Format::time_high * range + high % range);
  return hn::AndNot(hn::Eq(words, repeat), has_type(d, words, Format::time_high));
}

template <class D, class M>
HWY_INLINE std::uint32_t mask_bits(D d, M mask) {
  std::uint8_t bytes[8];
  const std::size_t num_bytes = hn::StoreMaskBits(d, mask, bytes);
  const auto* bits = reinterpret_cast<const std::byte*>(bytes);
  if (num_bytes == 1) return bytes[0];
  return num_bytes == 2 ? load_unaligned<std::uint16_t>(bits) : load_unaligned<std::uint32_t>(bits);
}

/// Whether `test` holds for any word of the block. Quicker than `bits_where`.
template <class Word, class Test>
HWY_INLINE bool any_word(const std::byte* block, const Test& test) {
  const block_tag<Word> d;
  auto found = test(d, load_words(d, block, 0));
  for (std::size_t i = hn::Lanes(d); i < block_words; i += hn::Lanes(d)) {
    found = hn::Or(found, test(d, load_words(d, block, i)));
  }
  return !hn::AllFalse(d, found);
}

/// Bit i is whether `test(d, words)` holds for the block's word i.
template <class Word, class Test>
HWY_INLINE std::uint32_t bits_where(const std::byte* block, const Test& test) {
  const block_tag<Word> d;
  const std::size_t lanes = hn::Lanes(d);
  std::uint32_t bits = 0;
  for (std::size_t i = 0; i < block_words; i += 2 * lanes) {
    const hn::RepartitionToNarrow<decltype(d)> d_half;
    const auto first = test(d, load_words(d, block, i));
    const auto second = test(d, load_words(d, block, i + lanes));
    if constexpr (sizeof(Word) == 2) {
      // x86 has no instruction for the bits of 16-bit lanes.
      const auto both = hn::ConcatEven(d_half, hn::BitCast(d_half, hn::VecFromMask(d, second)),
                                       hn::BitCast(d_half, hn::VecFromMask(d, first)));
      bits |= mask_bits(d_half, hn::MaskFromVec(both)) << i;
    } else {
      bits |= (mask_bits(d, first) | mask_bits(d, second) << lanes) << i;
    }
  }
  return bits;
}

/// Bit i is whether the block's word i has one of the EVT3 `Types`. Calls on one block share the
/// work of packing its types into bytes.
template <evt3::type... Types>
HWY_INLINE std::uint32_t bits_of_types(const std::byte* block) {
  const block_tag<std::uint8_t> d;
  std::uint32_t bits = 0;
  for (std::size_t i = 0; i < block_words; i += hn::Lanes(d)) {
    const auto top_bytes =
        hn::ConcatOdd(d, load_words(d, block, 2 * i + hn::Lanes(d)), load_words(d, block, 2 * i));
    const auto types = hn::And(top_bytes, hn::Set(d, 0xF0));
    auto found = hn::FirstN(d, 0);
    ((found = hn::Or(found, hn::Eq(types, hn::Set(d, Types << 4)))), ...);
    bits |= mask_bits(d, found) << i;
  }
  return bits;
}

/// Writes `first + i` for each set bit i, and returns how many. The first `Usual` cost no branch,
/// but are written even if there are fewer.
template <int Usual>
HWY_INLINE std::size_t list_bits(std::uint64_t bits, std::size_t first, std::uint16_t* out) {
  const std::size_t count = std::popcount(bits);
  for (int i = 0; i < Usual; ++i, bits &= bits - 1) {
    *out++ = first + std::countr_zero(bits | 1ULL << 63);  // GCC would branch on zero.
  }
  for (; bits != 0; bits &= bits - 1) *out++ = first + std::countr_zero(bits);
  return count;
}

}  // namespace densefold::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
