// Included once for each of Highway's targets, hence the toggle in place of #pragma once.
#if defined(DENSEFOLD_CPU_DECODE_EVT2) == defined(HWY_TARGET_TOGGLE)
#ifdef DENSEFOLD_CPU_DECODE_EVT2
#undef DENSEFOLD_CPU_DECODE_EVT2
#else
#define DENSEFOLD_CPU_DECODE_EVT2
#endif

// Nearly all EVT2 words are events. A first pass lists those that are not; a second splits the
// stretches between them into columns.

#include "cpu/decode/word_blocks-inl.hpp"

#if HWY_TARGET != HWY_SCALAR
HWY_BEFORE_NAMESPACE();
namespace densefold::detail::cpu::HWY_NAMESPACE {

inline constexpr std::size_t evt2_run_words = 2048;

/// Words to a step of `split_events`.
inline constexpr std::size_t evt2_step_words = 16;

HWY_INLINE void split_events(const std::byte* words, std::uint64_t high_us, event_columns out) {
  const block_tag<std::uint16_t> d;
  const block_tag<std::uint64_t> d_time;
  const hn::RebindToSigned<decltype(d)> d_signed;
  const hn::Rebind<std::int8_t, decltype(d)> d_polarity;
  for (std::size_t i = 0; i < evt2_step_words; i += hn::Lanes(d)) {
    const auto first = load_words(d, words, 2 * i);
    const auto second = load_words(d, words, 2 * i + hn::Lanes(d));
    const auto lower = hn::ConcatEven(d, second, first);
    const auto upper = hn::ConcatOdd(d, second, first);
    const auto x = hn::Or(hn::ShiftLeft<5>(upper), hn::ShiftRight<11>(lower));
    const auto polarity = hn::BitCast(d_signed, hn::ShiftRight<12>(upper));
    hn::StoreU(hn::And(x, hn::Set(d, 0x7FF)), d, out.x + i);
    hn::StoreU(hn::And(lower, hn::Set(d, 0x7FF)), d, out.y + i);
    hn::StoreU(hn::DemoteTo(d_polarity, polarity), d_polarity, out.p + i);
  }
  for (std::size_t i = 0; i < evt2_step_words; i += hn::Lanes(d_time)) {
    const auto wide =
        hn::PromoteTo(d_time, load_words(hn::Rebind<std::uint32_t, decltype(d_time)>(), words, i));
    const auto low = hn::And(hn::ShiftRight<22>(wide), hn::Set(d_time, 0x3F));
    hn::StoreU(hn::Or(low, hn::Set(d_time, high_us)), d_time,
               reinterpret_cast<std::uint64_t*>(out.t + i));
  }
}

/// Decodes a run of words from `position` on, perhaps an empty one, and advances `position` past
/// it.
HWY_INLINE std::size_t decode_run(const padded_words<evt2>& words, std::size_t& position,
                                  evt_state& state, event_columns out) {
  if (!state.has_high) return 0;
  const std::size_t first = position;
  const std::size_t size = std::min(words.size() - first, evt2_run_words);

  std::uint16_t stops[evt2_run_words + block_words];
  std::size_t num_stops = 0;
  std::size_t num_events = 0;
  for (std::size_t at = 0; at < size; at += block_words) {
    words.prefetch(first + at + evt2_run_words);
    const std::uint32_t is_event = bits_where<evt2::word>(
        words.block(first + at), [](auto d, auto w) HWY_ATTR { return is_evt2_event(d, w); });
    num_stops += list_bits<2>(~is_event, at, stops + num_stops);
    num_events += std::popcount(is_event);
  }
  stops[num_stops] = size;

  evt_state now = state;  // Stores of vectors may alias anything that is not local.
  std::size_t count = 0;
  for (std::size_t at = 0, k = 0; at < size; ++at, ++k) {
    // A step may write past the end of its events, as long as later events will overwrite that.
    const std::size_t stop = stops[k];
    while (at < stop && count + evt2_step_words <= num_events) {
      split_events(words.block(first + at), now.high << evt2::low_bits, out.from(count));
      const std::size_t step = std::min(stop - at, evt2_step_words);
      at += step;
      count += step;
    }
    for (; at < stop; ++at) count += decode_word<evt2>(words[first + at], now, out.from(count));
    if (at < size) evt2::decode(now, words[first + at], [](auto...) {});
  }
  state = now;
  position += size;
  return count;
}

}  // namespace densefold::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
