#include "scene/encoder.hpp"

#include <algorithm>
#include <utility>

#include "core/evt_words.hpp"
#include "core/fail.hpp"

namespace densefold::scene {
namespace {

using detail::bits_of;
using detail::evt2;
using detail::evt3;
using detail::fail;

constexpr int tick_bits = 4;
constexpr std::uint32_t group_columns = 32;

void check(const events::table& events) {
  for (std::size_t i = 0; i < events::view(events).size; ++i) {
    if (events.t[i] >> 44 != 0 || std::max(events.x[i], events.y[i]) > 2047) {
      fail<argument_error>("encoder: event ", i, " is at ", events.t[i], " us, (", events.x[i],
                           ", ", events.y[i],
                           "); expected 0 to 2^44 us, and coordinates up to 2047");
    }
  }
}

/// Whether event `i` can be in one vector group with the event before it.
bool extends_group(const events::table& events, std::size_t i) {
  const auto& [t, x, y, p] = events;
  return t[i] == t[i - 1] && y[i] == y[i - 1] && (p[i] > 0) == (p[i - 1] > 0) && x[i] > x[i - 1] &&
         x[i] / group_columns == x[i - 1] / group_columns;
}

}  // namespace

std::string encoder::header(events::sensor_size sensor) const {
  const int version = format_ == events::raw_format::evt2 ? 2 : 3;
  return detail::concat("% evt ", version, ".0\n% format EVT", version, ";height=", sensor.height,
                        ";width=", sensor.width, "\n% geometry ", sensor.width, "x", sensor.height,
                        "\n% end\n");
}

std::string encoder::encode(const events::table& events) {
  check(events);
  words_.clear();
  words_.reserve(4 * events.size());
  format_ == events::raw_format::evt2 ? encode_evt2(events) : encode_evt3(events);
  return std::exchange(words_, {});
}

template <class Format>
void encoder::put(std::uint32_t type, std::uint32_t payload) {
  constexpr int word_bits = 8 * sizeof(typename Format::word);
  const std::uint32_t word = type << (word_bits - 4) | payload;
  for (int bit = 0; bit < word_bits; bit += 8) words_.push_back(static_cast<char>(word >> bit));
}

template <class Format>
void encoder::move_clock(std::int64_t time_us) {
  constexpr int high_shift = Format::low_bits - tick_bits;
  constexpr std::int64_t wrap_ticks = std::int64_t{1} << (high_shift + Format::high_bits);
  constexpr std::int64_t long_silence_ticks = 4096;
  constexpr std::int64_t max_setback_ticks = 1 << 16;
  const auto send = [&](std::int64_t tick) {
    tick_ = tick;
    put<Format>(Format::time_high, tick % wrap_ticks >> high_shift);
  };

  const std::int64_t tick = time_us >> tick_bits;
  if (tick_ < 0) send(std::min(tick, wrap_ticks - 1));
  if (tick >> high_shift < tick_ >> high_shift) {
    if (tick / wrap_ticks != tick_ / wrap_ticks || tick_ - tick > max_setback_ticks) {
      fail<argument_error>("encoder: time cannot go back from ", tick_ << tick_bits, " us to ",
                           time_us, " us");
    }
    send(tick);
  }
  // Strides of a quarter of the range let a decoder see every wrap.
  while (tick - tick_ > long_silence_ticks) send(std::min(tick, tick_ + wrap_ticks / 4));
  while (tick_ < tick) send(tick_ + 1);
}

void encoder::encode_evt2(const events::table& events) {
  const auto& [t, x, y, p] = events;
  for (std::size_t i = 0; i < events.size(); ++i) {
    move_clock<evt2>(t[i]);
    put<evt2>(p[i] > 0 ? evt2::cd_on : evt2::cd_off, bits_of(t[i], 5, 0) << 22 | x[i] << 11 | y[i]);
  }
}

void encoder::encode_evt3(const events::table& events) {
  const auto& [t, x, y, p] = events;
  constexpr std::uint32_t no_base = UINT32_MAX;
  std::uint32_t next_base = no_base;  // With its polarity.
  for (std::size_t i = 0, end = 0; i < events.size(); i = end) {
    const bool is_new_time = i == 0 || t[i] != t[i - 1];
    if (is_new_time) {
      move_clock<evt3>(t[i]);
      put<evt3>(evt3::time_low, bits_of(t[i], 11, 0));
    }
    if (is_new_time || y[i] != y[i - 1]) {
      put<evt3>(evt3::addr_y, y[i]);
      next_base = no_base;
    }

    std::uint32_t mask = 0;
    do {
      mask |= 1U << x[end++] % group_columns;
    } while (end < events.size() && extends_group(events, end));

    const std::uint32_t polarity = p[i] > 0 ? 1 << 11 : 0;
    if (end == i + 1) {
      put<evt3>(evt3::addr_x, polarity | x[i]);
      next_base = no_base;
      continue;
    }
    const std::uint32_t column = x[i] - x[i] % group_columns;
    if ((polarity | column) != next_base) put<evt3>(evt3::vect_base_x, polarity | column);
    put<evt3>(evt3::vect_12, bits_of(mask, 11, 0));
    put<evt3>(evt3::vect_12, bits_of(mask, 23, 12));
    put<evt3>(evt3::vect_8, bits_of(mask, 31, 24));
    next_base = column + group_columns < 2048 ? polarity | (column + group_columns) : no_base;
  }
}

}  // namespace densefold::scene
