#pragma once

// Prophesee's EVT2 and EVT3, one word at a time: the definition that every decoder follows.

#include <cstdint>
#include <optional>

#include "base/host_device.hpp"
#include "densefold/events/raw.hpp"

namespace densefold::detail {

/// All that carries over from one word to the next. EVT2 uses only the first three members.
struct evt_state {
  std::uint64_t high = 0;  ///< The latest TIME_HIGH. Its upper bits count the wraps.
  events::raw_tally tally{};
  bool has_high = false;
  bool has_row = false;
  bool has_base = false;
  std::uint8_t vector_polarity = 0;
  std::uint32_t low = 0;
  std::uint32_t row = 0;
  std::uint32_t base = 0;  ///< The column of the next vector's bit 0.

  bool operator==(const evt_state&) const = default;

  /// Takes a TIME_HIGH of `Bits` bits. A fall by half the range or more is a wrap.
  template <int Bits>
  DENSEFOLD_HOST_DEVICE constexpr void set_high(std::uint32_t next) {
    constexpr std::uint64_t range = std::uint64_t{1} << Bits;
    const std::uint64_t last = high % range;
    if (next + range / 2 <= last) {
      high += range;
    } else if (next < last) {
      ++tally.clock_setbacks;
    }
    high = high - last + next;
    has_high = true;
  }
};

/// Bits `high` down to `low` of `word`.
DENSEFOLD_HOST_DEVICE constexpr std::uint32_t bits_of(std::uint32_t word, int high, int low) {
  return (word >> low) & ((2U << (high - low)) - 1);
}

/// Both formats' `decode` calls `emit(time_us, x, y, polarity)` for each event of one word.
struct evt2 {
  using word = std::uint32_t;
  enum type : std::uint32_t { cd_off = 0x0, cd_on = 0x1, time_high = 0x8, trigger = 0xA };
  static constexpr int high_bits = 28;
  static constexpr int low_bits = 6;
  static constexpr int max_events_per_word = 1;

  DENSEFOLD_HOST_DEVICE static constexpr std::uint32_t type_of(word w) { return w >> 28; }

  static constexpr events::trigger trigger_of(const evt_state& now, word w) {
    return {static_cast<std::int64_t>(now.high << low_bits | bits_of(w, 27, 22)),
            static_cast<std::uint8_t>(bits_of(w, 12, 8)), bits_of(w, 0, 0) == 1};
  }

  template <class Emit>
  DENSEFOLD_HOST_DEVICE static constexpr void decode(evt_state& now, word w, Emit&& emit) {
    const std::uint32_t kind = type_of(w);
    if (kind == cd_off || kind == cd_on) {
      if (now.has_high) {
        emit(static_cast<std::int64_t>(now.high << low_bits | bits_of(w, 27, 22)),
             bits_of(w, 21, 11), bits_of(w, 10, 0), kind);
      } else {
        ++now.tally.unplaced_events;
      }
    } else if (kind == time_high) {
      now.set_high<high_bits>(bits_of(w, 27, 0));
    } else if (kind == trigger && now.has_high) {
      ++now.tally.triggers;
    }
  }
};

struct evt3 {
  using word = std::uint16_t;
  enum type : std::uint32_t {
    addr_y = 0x0,
    addr_x = 0x2,
    vect_base_x = 0x3,
    vect_12 = 0x4,
    vect_8 = 0x5,
    time_low = 0x6,
    time_high = 0x8,
    trigger = 0xA,
  };
  static constexpr int high_bits = 12;
  static constexpr int low_bits = 12;
  static constexpr int max_events_per_word = 12;
  /// Damaged vectors that run past this are held here, outside every sensor, rather than wrapped.
  static constexpr std::uint32_t max_column = UINT16_MAX;

  DENSEFOLD_HOST_DEVICE static constexpr std::uint32_t type_of(word w) { return w >> 12; }

  DENSEFOLD_HOST_DEVICE static constexpr std::int64_t time_of(const evt_state& now) {
    return static_cast<std::int64_t>(now.high << low_bits | now.low);
  }

  static constexpr events::trigger trigger_of(const evt_state& now, word w) {
    return {time_of(now), static_cast<std::uint8_t>(bits_of(w, 11, 8)), bits_of(w, 0, 0) == 1};
  }

  // Words before the first TIME_HIGH must leave no trace, so they never make a row or base known.
  template <class Emit>
  DENSEFOLD_HOST_DEVICE static constexpr void decode(evt_state& now, word w, Emit&& emit) {
    switch (type_of(w)) {
      case addr_y:
        now.row = bits_of(w, 10, 0);
        now.has_row = now.has_high;
        break;
      case addr_x:
        if (now.has_row) {
          emit(time_of(now), bits_of(w, 10, 0), now.row, bits_of(w, 11, 11));
        } else {
          ++now.tally.unplaced_events;
        }
        break;
      case vect_base_x:
        now.base = bits_of(w, 10, 0);
        now.vector_polarity = bits_of(w, 11, 11);
        now.has_base = now.has_high;
        break;
      case vect_12: decode_vector(now, bits_of(w, 11, 0), 12, emit); break;
      case vect_8: decode_vector(now, bits_of(w, 7, 0), 8, emit); break;
      // TIME_LOW never carries into the high bits: several sources share the stream, so it may step
      // back.
      case time_low: now.low = now.has_high ? bits_of(w, 11, 0) : 0; break;
      case time_high: {
        const std::uint64_t before = now.high;
        now.set_high<high_bits>(bits_of(w, 11, 0));
        if (now.high != before) now.low = 0;  // Sensors repeat the word every 16 us.
        break;
      }
      case trigger: now.tally.triggers += int{now.has_high}; break;
      default: break;
    }
  }

 private:
  template <class Emit>
  DENSEFOLD_HOST_DEVICE static constexpr void decode_vector(evt_state& now, std::uint32_t mask,
                                                            std::uint32_t width, Emit& emit) {
    for (std::uint32_t x = now.base; mask != 0; mask >>= 1, ++x) {
      if ((mask & 1) == 0) continue;
      if (now.has_row && now.has_base) {
        now.tally.runaway_events += int{x > max_column};
        emit(time_of(now), x < max_column ? x : max_column, now.row, now.vector_polarity);
      } else {
        ++now.tally.unplaced_events;
      }
    }
    now.base = portable::min(now.base + width, max_column + 1);
  }
};

/// How far a camera's clock words have come. The low bits may still step back, and are left out.
template <class Format>
std::optional<std::int64_t> clock_of(const evt_state& words) {
  if (!words.has_high) return std::nullopt;
  return words.high << Format::low_bits;
}

}  // namespace densefold::detail
