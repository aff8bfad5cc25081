// Included once for each of Highway's targets, hence the toggle in place of #pragma once.
#if defined(DENSEFOLD_CPU_DECODE_EVT3) == defined(HWY_TARGET_TOGGLE)
#ifdef DENSEFOLD_CPU_DECODE_EVT3
#undef DENSEFOLD_CPU_DECODE_EVT3
#else
#define DENSEFOLD_CPU_DECODE_EVT3
#endif

// EVT3 goes through four passes, a few kilobytes with one TIME_HIGH at a time:
//
// 1. List where vectors and triggers begin.
// 2. Copy the words, with each vector expanded into ADDR_X words.
// 3. Gather the ADDR_X words, each with its ADDR_Y and TIME_LOW.
// 4. Split those into columns.
//
// Short passes keep the slow step from a vector to a mask away from the branches and addresses that
// depend on it.

#include <bit>
#include <cstring>

#include "cpu/decode/byte_tables.hpp"
#include "cpu/decode/word_blocks-inl.hpp"

#if HWY_TARGET != HWY_SCALAR
HWY_BEFORE_NAMESPACE();
namespace densefold::detail::cpu::HWY_NAMESPACE {

/// Eight words, which is what a byte of a mask describes.
using octet_tag = hn::FixedTag<std::uint16_t, 8>;

/// Words that share a TIME_HIGH.
struct evt3_run {
  static constexpr std::size_t max_words = 1024;

  std::size_t first;
  std::size_t end;
  /// From `first`, the start of each series of vectors, bases and triggers.
  std::uint16_t series[max_words / 2 + block_words];
  std::size_t num_series;
};

/// Words of which only ADDR_X, ADDR_Y and TIME_LOW have any effect.
struct evt3_singles {
  /// Vectors are expanded until there are this many words.
  static constexpr std::size_t enough = evt3_run::max_words * 3 / 2;
  /// The last group may overshoot by a block, and a copy by two more.
  static constexpr std::size_t capacity = enough + 4 * block_words;

  std::size_t size;
  HWY_ALIGN std::uint16_t words[capacity];
};

/// For each event, its ADDR_X word, and the latest ADDR_Y and TIME_LOW before it.
struct evt3_events {
  std::size_t size;
  HWY_ALIGN std::uint16_t addr_x[evt3_singles::capacity];
  HWY_ALIGN std::uint16_t addr_y[evt3_singles::capacity];
  HWY_ALIGN std::uint16_t time_low[evt3_singles::capacity];
};

HWY_INLINE void find_run(const padded_words<evt3>& words, std::size_t first, std::uint64_t high,
                         evt3_run& run) {
  std::size_t size = std::min(words.size() - first, run.max_words);
  const auto is_new_high = [=](auto d, auto w) HWY_ATTR { return changes_high<evt3>(d, w, high); };
  std::uint32_t in_series[evt3_run::max_words / block_words + 1];
  std::size_t num_blocks = 0;
  for (std::size_t at = 0; at < size; at += block_words, ++num_blocks) {
    const std::byte* block = words.block(first + at);
    words.prefetch(first + at + run.max_words);
    in_series[num_blocks] =
        bits_of_types<evt3::vect_base_x, evt3::vect_12, evt3::vect_8, evt3::trigger>(block);
    if (HWY_UNLIKELY(any_word<evt3::word>(block, is_new_high))) {
      size = at + std::countr_zero(bits_where<evt3::word>(block, is_new_high));
      in_series[num_blocks] &= (std::uint64_t{1} << (size - at)) - 1;
    }
  }
  in_series[num_blocks] = 0;
  std::size_t num_series = 0;
  std::uint64_t carry = 0;
  for (std::size_t k = 0; k < num_blocks; k += 2) {
    const std::uint64_t bits = in_series[k] | std::uint64_t{in_series[k + 1]} << block_words;
    num_series +=
        list_bits<4>(bits & ~(bits << 1 | carry), k * block_words, run.series + num_series);
    carry = bits >> 63;
  }
  run.first = first;
  run.end = first + size;
  run.num_series = num_series;
}

/// Copies words [first, end), and up to two blocks of junk. Few gaps are longer than those.
HWY_INLINE void copy_words(const padded_words<evt3>& words, std::size_t first, std::size_t end,
                           std::uint16_t* out) {
  const block_tag<std::uint16_t> d;
  const auto copy_block = [&]() HWY_ATTR {
    const std::byte* block = words.block(std::min(first, end));
    for (std::size_t i = 0; i < block_words; i += hn::Lanes(d)) {
      hn::StoreU(load_words(d, block, i), d, out + i);
    }
    first += block_words;
    out += block_words;
  };
  copy_block();
  do {
    copy_block();
  } while (first < end);
}

/// Writes `first + i` for each set bit i of `mask`, and up to 8 of junk. Returns how many bits.
template <int Width>
HWY_INLINE std::size_t expand_mask(std::uint32_t mask, std::uint32_t first, std::uint16_t* out) {
  const octet_tag d;
  const auto firsts = hn::Set(d, first);
  HWY_UNROLL(4)
  for (int bit = 0; bit < Width; bit += 8) {
    const auto columns = hn::Load(d, set_bits[mask >> bit & 0xFF].data());
    hn::StoreU(hn::Add(columns, hn::Add(firsts, hn::Set(d, bit))), d,
               out + std::popcount(mask & ((1U << bit) - 1)));
  }
  return std::popcount(mask);
}

/// Copies a run, and expands its vectors into ADDR_X words. Returns where it stopped. That is early
/// if `out` has `enough`, or if a vector has no base or passes the columns that ADDR_X can name.
HWY_INLINE std::size_t expand_vectors(const padded_words<evt3>& words, const evt3_run& run,
                                      evt_state& now, evt3_singles& out) {
  constexpr std::uint32_t num_columns = 1 << 11;
  std::uint32_t base = now.base;
  std::uint32_t addr_x = evt3::addr_x << 12 | now.vector_polarity << 11;  // At column 0.
  bool has_base = now.has_base;
  std::size_t at = run.first;
  std::size_t end = run.end;
  std::size_t size = 0;

  const auto set_base = [&](evt3::word w) {
    base = bits_of(w, 10, 0);
    addr_x = evt3::addr_x << 12 | (w & 1 << 11);
    has_base = true;
    ++at;
  };
  const auto expand = [&]<int Width>(std::uint32_t mask, std::size_t num_words) HWY_ATTR {
    if (!has_base || base + Width > num_columns || size + end - at > out.enough) {
      end = at;
      return;
    }
    size += expand_mask<Width>(mask, addr_x + base, out.words + size);
    base += Width;
    at += num_words;
  };
  for (std::size_t k = 0; k < run.num_series && at < end; ++k) {
    const std::size_t series = run.first + run.series[k];
    copy_words(words, at, series, out.words + size);
    size += series - at;
    at = series;
    while (at < end) {
      auto next = load_unaligned<std::uint64_t>(words.block(at));
      if (evt3::type_of(next) == evt3::vect_base_x) {
        set_base(next);
        next >>= 16;
      }
      const std::uint32_t type = evt3::type_of(next);
      if (at == end) break;
      if (HWY_LIKELY((next & 0xF000'F000'F000) == 0x5000'4000'4000 && at + 3 <= end)) {
        // Sensors send groups of 12, 12 and 8.
        expand.operator()<32>((next & 0xFFF) | (next >> 4 & 0xFFF000) | (next >> 8 & 0xFF000000),
                              3);
      } else if (type == evt3::vect_12) {
        expand.operator()<12>(next & 0xFFF, 1);
      } else if (type == evt3::vect_8) {
        expand.operator()<8>(next & 0xFF, 1);
      } else if (type == evt3::trigger) {
        ++now.tally.triggers;
        ++at;
      } else if (type != evt3::vect_base_x) {
        break;
      }
    }
  }
  copy_words(words, at, end, out.words + size);
  out.size = size + end - at;
  std::fill_n(out.words + out.size, block_words, UINT16_MAX);
  now.base = base;
  now.vector_polarity = bits_of(addr_x, 11, 11);
  now.has_base = has_base;
  return end;
}

template <class V>
HWY_INLINE V shuffle_octet(V words, const byte_shuffle& order) {
  const hn::Repartition<std::uint8_t, octet_tag> d;
  return hn::BitCast(octet_tag(),
                     hn::TableLookupBytesOr0(hn::BitCast(d, words), hn::Load(d, order.data())));
}

/// Gives each lane the latest word that is set in `mask`, or else the last lane of `before`.
template <class V>
HWY_INLINE V latest_words(V words, std::uint8_t mask, V before) {
  const fill_shuffles& fill = filled_lanes[mask];
  return hn::Or(shuffle_octet(words, fill.own), shuffle_octet(before, fill.carried));
}

HWY_INLINE void gather(const evt3_singles& singles, evt_state& now, evt3_events& out) {
  const std::size_t num_blocks = (singles.size + block_words - 1) / block_words;
  using octet_masks = std::array<std::uint8_t, evt3_singles::capacity / 8>;
  octet_masks is_event, is_row, is_low;
  for (std::size_t k = 0; k < num_blocks; ++k) {
    const auto* block = reinterpret_cast<const std::byte*>(singles.words + k * block_words);
    const auto keep = [k](octet_masks& masks, std::uint32_t bits) {
      std::memcpy(&masks[k * sizeof bits], &bits, sizeof bits);
    };
    keep(is_event, bits_of_types<evt3::addr_x>(block));
    keep(is_row, bits_of_types<evt3::addr_y>(block));
    keep(is_low, bits_of_types<evt3::time_low>(block));
  }

  const octet_tag d;
  auto rows = hn::Set(d, now.row);
  auto lows = hn::Set(d, evt3::time_low << 12 | now.low);
  std::size_t size = 0;
  HWY_UNROLL(4)
  for (std::size_t i = 0; i < num_blocks * (block_words / 8); ++i) {
    const auto words = hn::Load(d, singles.words + 8 * i);
    rows = latest_words(words, is_row[i], rows);
    lows = latest_words(words, is_low[i], lows);
    const byte_shuffle& packing = packed_lanes[is_event[i]];
    hn::StoreU(shuffle_octet(words, packing), d, out.addr_x + size);
    hn::StoreU(shuffle_octet(rows, packing), d, out.addr_y + size);
    hn::StoreU(shuffle_octet(lows, packing), d, out.time_low + size);
    size += std::popcount(std::uint32_t{is_event[i]});
  }
  out.size = size;
  now.row = bits_of(hn::GetLane(hn::Broadcast<7>(rows)), 10, 0);
  now.low = bits_of(hn::GetLane(hn::Broadcast<7>(lows)), 11, 0);
}

/// Events [i, i + Lanes(d)).
template <class D>
HWY_INLINE void split_events(D d, const evt3_events& events, std::size_t i, std::uint64_t high_us,
                             event_columns out) {
  const hn::RebindToSigned<D> d_signed;
  const hn::Rebind<std::int8_t, D> d_polarity;
  const auto addr_x = hn::LoadU(d, events.addr_x + i);
  const auto polarity = hn::BitCast(d_signed, hn::And(hn::ShiftRight<11>(addr_x), hn::Set(d, 1)));
  hn::StoreU(hn::And(addr_x, hn::Set(d, 0x7FF)), d, out.x + i);
  hn::StoreU(hn::And(hn::LoadU(d, events.addr_y + i), hn::Set(d, 0x7FF)), d, out.y + i);
  hn::StoreU(hn::DemoteTo(d_polarity, polarity), d_polarity, out.p + i);

  const hn::CappedTag<std::uint64_t, (hn::MaxLanes(D()) + 3) / 4> d_time;
  const hn::Rebind<std::uint32_t, decltype(d_time)> d_half;
  const hn::Rebind<std::uint16_t, decltype(d_time)> d_low;
  // Subtracting the words' type costs nothing, where masking it off would.
  const auto base = hn::Set(d_time, high_us - (evt3::time_low << 12));
  for (std::size_t k = 0; k < hn::Lanes(d); k += hn::Lanes(d_time)) {
    const auto low = hn::PromoteTo(d_half, hn::LoadU(d_low, events.time_low + i + k));
    hn::StoreU(hn::Add(base, hn::PromoteTo(d_time, low)), d_time,
               reinterpret_cast<std::uint64_t*>(out.t + i + k));
  }
}

HWY_INLINE void write_columns(const evt3_events& events, std::uint64_t high_us, event_columns out) {
  const block_tag<std::uint16_t> d;
  const std::size_t size = events.size;
  if (size < hn::Lanes(d)) {
    for (std::size_t i = 0; i < size; ++i) {
      split_events(hn::CappedTag<std::uint16_t, 1>(), events, i, high_us, out);
    }
    return;
  }
  const std::size_t last = size - hn::Lanes(d);
  for (std::size_t i = 0; i < last; i += hn::Lanes(d)) split_events(d, events, i, high_us, out);
  split_events(d, events, last, high_us, out);
}

/// Decodes a run of words from `position` on, perhaps an empty one, and advances `position` past
/// it.
HWY_INLINE std::size_t decode_run(const padded_words<evt3>& words, std::size_t& position,
                                  evt_state& now, event_columns out) {
  if (!now.has_row) return 0;
  evt3_run run;
  find_run(words, position, now.high, run);
  evt3_singles singles;
  position = expand_vectors(words, run, now, singles);
  evt3_events events;
  gather(singles, now, events);
  write_columns(events, now.high << evt3::low_bits, out);
  return events.size;
}

}  // namespace densefold::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
