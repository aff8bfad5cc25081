#include "io/evt3.hpp"

#include <algorithm>

namespace densefold::detail {
namespace {

enum word_type : std::uint32_t {
  addr_y = 0x0,
  addr_x = 0x2,
  vect_base_x = 0x3,
  vect_12 = 0x4,
  vect_8 = 0x5,
  set_time_low = 0x6,
  set_time_high = 0x8,
  trigger = 0xA,
};

constexpr std::uint32_t max_column = UINT16_MAX;

std::uint32_t type_of(std::uint32_t word) { return bits(word, 15, 12); }

std::uint64_t time_of(const evt3_state& now) { return now.high.value << 12 | now.low; }

/// A bound that is quicker to find than the count.
std::size_t most_events_in(std::string_view words) {
  std::size_t most = 0;
  for (std::size_t i = 0; i < words.size() / sizeof(evt3_state::word); ++i) {
    const std::uint32_t type = type_of(word_at<evt3_state::word>(words, i));
    most += int{type == addr_x} + 12 * int{type == vect_12} + 8 * int{type == vect_8};
  }
  return most;
}

template <int Width>
void decode_vector(evt3_state& now, std::uint32_t word, event_appender& out) {
  std::uint32_t mask = bits(word, Width - 1, 0);
  if (now.has_row && now.has_base) {
    for (; mask != 0; mask &= mask - 1) {
      const std::uint32_t x = now.base + std::countr_zero(mask);
      if (x > max_column) ++now.tally.runaway_events;
      out.push(time_of(now), std::min(x, max_column), now.row, now.vector_polarity);
    }
  } else {
    now.tally.unplaced_events += std::popcount(mask);
  }
  now.base = std::min(now.base + Width, max_column + 1);
}

}  // namespace

void decode(evt3_state& state, std::string_view words, events::table& events) {
  event_appender out(events, most_events_in(words));
  evt3_state now = state;  // A local copy stays in registers.
  // Words before the first TIME_HIGH must leave no trace, so they never make a row or base known.
  for (std::size_t i = 0; i < words.size() / sizeof(evt3_state::word); ++i) {
    const std::uint32_t word = word_at<evt3_state::word>(words, i);
    switch (type_of(word)) {
      case addr_y:
        now.row = bits(word, 10, 0);
        now.has_row = now.high.is_known;
        break;
      case addr_x:
        if (now.has_row) {
          out.push(time_of(now), bits(word, 10, 0), now.row, bits(word, 11, 11));
        } else {
          ++now.tally.unplaced_events;
        }
        break;
      case vect_base_x:
        now.base = bits(word, 10, 0);
        now.vector_polarity = bits(word, 11, 11);
        now.has_base = now.high.is_known;
        break;
      case vect_12: decode_vector<12>(now, word, out); break;
      case vect_8: decode_vector<8>(now, word, out); break;
      // It never carries into the high bits: sources share the stream, so it may step back.
      case set_time_low: now.low = now.high.is_known ? bits(word, 11, 0) : 0; break;
      case set_time_high: {
        const std::uint64_t before = now.high.value;
        now.high.set(bits(word, 11, 0), now.tally);
        if (now.high.value != before) now.low = 0;  // Sensors repeat the word every 16 us.
        break;
      }
      case trigger: now.tally.triggers += int{now.high.is_known}; break;
      default: break;
    }
  }
  state = now;
}

}  // namespace densefold::detail
