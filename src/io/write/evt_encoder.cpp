#include "io/write/evt_encoder.hpp"

#include <algorithm>
#include <utility>

#include "base/errors.hpp"
#include "dispatch/operations/evt_words.hpp"

namespace densefold::detail {
namespace {

constexpr int tick_bits = 4;
constexpr int max_coordinate = 2047;
constexpr std::uint32_t group_columns = 32;

/// Whether event `i` can be in one vector group with the event before it.
bool extends_group(const events::table& events, std::size_t i) {
  const auto& [t, x, y, p] = events;
  return t[i] == t[i - 1] && y[i] == y[i - 1] && (p[i] > 0) == (p[i - 1] > 0) && x[i] > x[i - 1] &&
         x[i] / group_columns == x[i - 1] / group_columns;
}

}  // namespace

std::string evt_encoder::header(std::optional<events::sensor_size> sensor) const {
  const int version = format_ == events::raw_format::evt2 ? 2 : 3;
  std::string lines = concat("% evt ", version, ".0\n% format EVT", version);
  if (sensor) {
    lines += concat(";height=", sensor->height, ";width=", sensor->width, "\n% geometry ",
                    sensor->width, "x", sensor->height);
  }
  if (origin_us_ != 0) lines += concat("\n% t0 ", origin_us_);
  return lines + "\n% end\n";
}

std::string evt_encoder::encode(const events::table& events, std::size_t first, std::size_t end,
                                std::span<const events::trigger> triggers) {
  for (std::size_t i = first; i < end; ++i) {
    if (std::max(events.x[i], events.y[i]) <= max_coordinate) continue;
    cannot_hold("the event at ", events.t[i], " us: it is at (", events.x[i], ", ", events.y[i],
                "), and coordinates go up to ", max_coordinate);
  }
  words_.clear();
  words_.reserve(4 * (end - first));
  const auto encode_up_to = [&](std::size_t last) {
    if (format_ == events::raw_format::evt2) {
      encode_evt2(events, first, last);
    } else {
      encode_evt3(events, first, last);
    }
    first = last;
  };
  for (const events::trigger& edge : triggers) {
    std::size_t later = first;
    while (later < end && events.t[later] < edge.t) ++later;
    encode_up_to(later);
    encode_trigger(edge);
  }
  encode_up_to(end);
  return std::exchange(words_, {});
}

template <class... Parts>
void evt_encoder::cannot_hold(const Parts&... what) const {
  fail<data_error>(format_ == events::raw_format::evt2 ? "EVT2" : "EVT3", " cannot hold ", what...);
}

template <class Format>
void evt_encoder::put(std::uint32_t type, std::uint32_t payload) {
  constexpr int word_bits = 8 * sizeof(typename Format::word);
  const std::uint32_t word = type << (word_bits - 4) | payload;
  for (int bit = 0; bit < word_bits; bit += 8) words_.push_back(static_cast<char>(word >> bit));
}

template <class Format>
std::uint32_t evt_encoder::move_clock(std::int64_t time_us) {
  constexpr int high_shift = Format::low_bits - tick_bits;
  constexpr std::int64_t wrap_ticks = std::int64_t{1} << (high_shift + Format::high_bits);
  constexpr std::int64_t long_silence_ticks = 4096;
  constexpr std::int64_t max_setback_us = 1'000'000;
  // Other decoders see a wrap of EVT3's clock only if TIME_HIGH takes every value.
  constexpr std::int64_t stride = std::is_same_v<Format, evt3> ? 1 << high_shift : wrap_ticks / 4;
  const auto send = [&](std::int64_t tick) {
    tick_ = tick;
    put<Format>(Format::time_high, tick % wrap_ticks >> high_shift);
  };
  const auto cannot_step = [&](const char* why) {
    cannot_hold("a step from ", last_us_, " us to ", time_us, " us: ", why);
  };

  std::int64_t step_us = 0;
  if (__builtin_sub_overflow(time_us, last_us_, &step_us) || step_us > max_gap_us) {
    cannot_step("a gap may last 19 hours");
  }
  if (step_us < -max_setback_us) cannot_step("time may go back by a second at most");
  const std::int64_t tick = (time_us - origin_us_) >> tick_bits;
  if (tick < 0 || tick / wrap_ticks < tick_ / wrap_ticks) {
    cannot_step("time cannot go back across a wrap of the clock, or its start");
  }
  last_us_ = time_us;

  // faery takes a first TIME_HIGH at the very top of the range for a step back from 0.
  if (tick_ < 0) send(std::min(tick, wrap_ticks - (4 << high_shift)));
  if (tick >> high_shift < tick_ >> high_shift) {
    send(tick);
    ++setbacks_;
  }
  while (tick - tick_ > long_silence_ticks) send(std::min(tick, tick_ + stride));
  while (tick_ < tick) send(tick_ + 1);
  return bits_of(time_us - origin_us_, Format::low_bits - 1, 0);
}

void evt_encoder::encode_trigger(const events::trigger& edge) {
  constexpr int max_channel = 15;
  if (edge.channel > max_channel) {
    cannot_hold("the trigger at ", edge.t, " us: it is on channel ", int{edge.channel},
                ", and channels go up to ", max_channel);
  }
  const std::uint32_t fields = edge.channel << 8 | int{edge.is_rising};
  if (format_ == events::raw_format::evt2) {
    put<evt2>(evt2::trigger, move_clock<evt2>(edge.t) << 22 | fields);
  } else {
    put<evt3>(evt3::time_low, move_clock<evt3>(edge.t));
    put<evt3>(evt3::trigger, fields);
  }
}

void evt_encoder::encode_evt2(const events::table& events, std::size_t first, std::size_t last) {
  const auto& [t, x, y, p] = events;
  for (std::size_t i = first; i < last; ++i) {
    put<evt2>(p[i] > 0 ? evt2::cd_on : evt2::cd_off,
              move_clock<evt2>(t[i]) << 22 | x[i] << 11 | y[i]);
  }
}

void evt_encoder::encode_evt3(const events::table& events, std::size_t first, std::size_t last) {
  const auto& [t, x, y, p] = events;
  constexpr std::uint32_t no_base = UINT32_MAX;
  std::uint32_t next_base = no_base;  // With its polarity.
  for (std::size_t i = first, end = first; i < last; i = end) {
    const bool is_new_time = i == first || t[i] != t[i - 1];
    if (is_new_time) put<evt3>(evt3::time_low, move_clock<evt3>(t[i]));
    if (is_new_time || y[i] != y[i - 1]) {
      put<evt3>(evt3::addr_y, y[i]);
      next_base = no_base;
    }

    const std::uint32_t column = x[i] - x[i] % group_columns;
    const bool has_room = column + group_columns <= vector_columns_;
    std::uint32_t mask = 0;
    do {
      mask |= 1U << x[end++] % group_columns;
    } while (has_room && end < last && extends_group(events, end));

    const std::uint32_t polarity = p[i] > 0 ? 1 << 11 : 0;
    if (end == i + 1) {
      put<evt3>(evt3::addr_x, polarity | x[i]);
      next_base = no_base;
      continue;
    }
    if ((polarity | column) != next_base) put<evt3>(evt3::vect_base_x, polarity | column);
    put<evt3>(evt3::vect_12, bits_of(mask, 11, 0));
    put<evt3>(evt3::vect_12, bits_of(mask, 23, 12));
    put<evt3>(evt3::vect_8, bits_of(mask, 31, 24));
    next_base =
        column + group_columns <= max_coordinate ? polarity | (column + group_columns) : no_base;
  }
}

}  // namespace densefold::detail
