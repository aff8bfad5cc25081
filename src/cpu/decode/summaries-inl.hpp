// Included once for each of Highway's targets, hence the toggle in place of #pragma once.
#if defined(DENSEFOLD_CPU_DECODE_SUMMARIES) == defined(HWY_TARGET_TOGGLE)
#ifdef DENSEFOLD_CPU_DECODE_SUMMARIES
#undef DENSEFOLD_CPU_DECODE_SUMMARIES
#else
#define DENSEFOLD_CPU_DECODE_SUMMARIES
#endif

// A summary needs only a count, the changes of TIME_HIGH, and the last word of a few types. Each
// of those is a quick pass of its own.

#include <bit>
#include <optional>
#include <type_traits>

#include "cpu/decode/word_blocks-inl.hpp"

#if HWY_TARGET != HWY_SCALAR
HWY_BEFORE_NAMESPACE();
namespace densefold::detail::cpu::HWY_NAMESPACE {

/// The sum of the bytes of `weigh(d, words)`, over the words from `first` on.
template <class Format, class Weigh>
HWY_INLINE std::uint64_t total_weight(const padded_words<Format>& words, std::size_t first,
                                      const Weigh& weigh) {
  const block_tag<typename Format::word> d;
  const hn::Repartition<std::uint8_t, decltype(d)> d_bytes;
  const hn::Repartition<std::uint64_t, decltype(d)> d_sums;
  auto sums = hn::Zero(d_sums);
  for (; first < words.size(); first += block_words) {
    const std::byte* block = words.block(first);
    auto weights = hn::Zero(d_bytes);
    for (std::size_t i = 0; i < block_words; i += hn::Lanes(d)) {
      weights = hn::Add(weights, hn::BitCast(d_bytes, weigh(d, load_words(d, block, i))));
    }
    sums = hn::Add(sums, hn::SumsOf8(weights));
  }
  return hn::GetLane(hn::SumOfLanes(d_sums, sums));
}

/// The position of the last word that has one of `Types`.
template <evt3::type... Types>
HWY_INLINE std::optional<std::size_t> find_last(const padded_words<evt3>& words) {
  for (std::size_t end = words.size(); end > 0;) {
    const std::size_t first = (end - 1) / block_words * block_words;
    const std::uint32_t found = bits_of_types<Types...>(words.block(first));
    if (found != 0) return first + std::bit_width(found) - 1;
    end = first;
  }
  return std::nullopt;
}

template <class Format>
struct high_words {
  high_summary<Format::high_bits> summary;
  std::size_t first_position = SIZE_MAX;
  std::optional<std::size_t> last_change;
  bool has_fallen = false;  ///< By a wrap or a setback.
};

template <class Format>
HWY_INLINE high_words<Format> follow_highs(const padded_words<Format>& words) {
  high_words<Format> found;
  auto& summary = found.summary;
  for (std::size_t first = 0; first < words.size(); first += block_words) {
    const std::byte* block = words.block(first);
    const auto is_new = [high = summary.last](auto d, auto w)
                            HWY_ATTR { return changes_high<Format>(d, w, high); };
    if (summary.is_seen && !any_word<typename Format::word>(block, is_new)) continue;
    const auto is_high = [](auto d, auto w) HWY_ATTR { return has_type(d, w, Format::time_high); };
    for (auto rest = bits_where<typename Format::word>(block, is_high); rest != 0;
         rest &= rest - 1) {
      const std::size_t at = first + std::countr_zero(rest);
      const auto next = summary.of(bits_of(words[at], Format::high_bits - 1, 0));
      if (!summary.is_seen) {
        found.first_position = at;
      } else if (next.departs_from(summary.last)) {
        found.last_change = at;
        found.has_fallen |= next.first < summary.last % summary.range;
      }
      summary = summary.then(next);
    }
  }
  return found;
}

HWY_INLINE evt_summary<evt2> summarise(const padded_words<evt2>& words,
                                       const high_words<evt2>& highs) {
  return {highs.summary, total_weight(words, 0, [](auto d, auto w) HWY_ATTR {
            return hn::IfThenElseZero(is_evt2_event(d, w), hn::Set(d, 1));
          })};
}

/// `if_12` for a VECT_12, `if_8` for a VECT_8, and 0 for other words.
template <class D, class V>
HWY_INLINE V by_width(D d, V words, std::uint16_t if_12, std::uint16_t if_8) {
  return hn::Or(hn::IfThenElseZero(has_type(d, words, evt3::vect_12), hn::Set(d, if_12)),
                hn::IfThenElseZero(has_type(d, words, evt3::vect_8), hn::Set(d, if_8)));
}

HWY_INLINE evt_summary<evt3> summarise(const padded_words<evt3>& words,
                                       const high_words<evt3>& highs) {
  using last_word = evt_summary<evt3>::last_word;
  const auto word_at = [&](std::optional<std::size_t> at) {
    if (!at) return last_word{};
    return last_word{static_cast<std::uint16_t>(bits_of(words[*at], 11, 0)), true,
                     *at > highs.first_position};
  };

  evt_summary<evt3> all{.high = highs.summary};
  all.events = total_weight(words, 0, [](auto d, auto w) HWY_ATTR {
    return hn::IfThenElseZero(has_type(d, w, evt3::addr_x), hn::Set(d, 1));
  });
  all.row = word_at(find_last<evt3::addr_y>(words));
  const std::optional<std::size_t> low = find_last<evt3::time_low>(words);
  all.low = highs.last_change > low ? last_word{0, true, true} : word_at(low);
  if (!find_last<evt3::vect_base_x, evt3::vect_12, evt3::vect_8>(words)) return all;

  const std::optional<std::size_t> base = find_last<evt3::vect_base_x>(words);
  all.base = word_at(base);
  const std::uint64_t advance = total_weight(
      words, base.value_or(0), [](auto d, auto w) HWY_ATTR { return by_width(d, w, 12, 8); });
  all.advance = std::min<std::uint64_t>(advance, evt3::max_column + 1);
  const std::uint64_t vector_events = total_weight(words, 0, [](auto d, auto w) HWY_ATTR {
    const hn::Repartition<std::uint8_t, decltype(d)> d_bytes;
    return hn::PopulationCount(hn::BitCast(d_bytes, hn::And(w, by_width(d, w, 0xFFF, 0xFF))));
  });
  all.events += vector_events;
  all.has_vector_events = vector_events > 0;
  return all;
}

/// The least and the greatest of the TIME_LOW words and of `low`, the value before them.
HWY_INLINE time_bounds bound_lows(const padded_words<evt3>& words, std::uint32_t low) {
  const block_tag<std::uint16_t> d;
  // Other words stand in as `low`.
  const auto before = hn::Set(d, evt3::time_low << evt3::low_bits | low);
  auto least = before;
  auto greatest = before;
  for (std::size_t first = 0; first < words.size(); first += block_words) {
    for (std::size_t i = 0; i < block_words; i += hn::Lanes(d)) {
      const auto any = load_words(d, words.block(first), i);
      const auto lows = hn::IfThenElse(has_type(d, any, evt3::time_low), any, before);
      least = hn::Min(least, lows);
      greatest = hn::Max(greatest, lows);
    }
  }
  return {bits_of(hn::GetLane(hn::MinOfLanes(d, least)), 11, 0),
          bits_of(hn::GetLane(hn::MaxOfLanes(d, greatest)), 11, 0)};
}

template <class Format>
HWY_INLINE std::optional<time_bounds> skim(const padded_words<Format>& words, evt_state& state) {
  const high_words<Format> highs = follow_highs(words);
  const evt_summary<Format> all = summarise(words, highs);
  const evt_state next = all.after(state);
  const bool falls =
      highs.has_fallen || (all.high.is_seen && all.high.first < state.high % all.high.range);
  // In these cases there are flaws to tally, which only decoding can do.
  if (falls || !state.has_high || !all.places_all(state) || next.base > evt3::max_column) {
    return std::nullopt;
  }
  time_bounds lows{0, (1 << Format::low_bits) - 1};
  if constexpr (std::is_same_v<Format, evt3>) {
    // A TIME_HIGH lasts 4 ms, which in a busy scene is many runs.
    if (next.high == state.high) lows = bound_lows(words, state.low);
  }
  const auto start_us = [](const evt_state& now) {
    return static_cast<std::int64_t>(now.high << Format::low_bits);
  };
  const time_bounds times{start_us(state) + lows.earliest_us, start_us(next) + lows.latest_us};
  state = next;
  return times;
}

}  // namespace densefold::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
