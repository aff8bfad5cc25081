#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "densefold/events/raw.hpp"
#include "densefold/events/table.hpp"

namespace densefold::detail {

/// Turns events into the words that a camera would send, a chunk at a time. Decoding the words
/// gives the events back, in their order and with their times, however often the clock has wrapped.
///
/// As sensors do, it repeats TIME_HIGH every 16 us, though not through a long silence; and in EVT3
/// it sends neighbours in a row as groups of 12, 12 and 8 columns, from a multiple of 32.
class evt_encoder {
 public:
  /// The clock has to tick through a silence, and through the time before the first event. For
  /// these 19 hours EVT3 needs 34 MB.
  static constexpr std::int64_t max_gap_us = std::int64_t{1} << 36;

  /// `origin_us` is subtracted from every time. No vector reaches past `vector_columns`, since
  /// OpenEB drops one that passes the sensor's edge.
  explicit evt_encoder(events::raw_format format, std::int64_t origin_us = 0,
                       std::uint32_t vector_columns = 2048)
      : format_(format), origin_us_(origin_us), vector_columns_(vector_columns) {}

  /// What a RAW file has before the words.
  std::string header(std::optional<events::sensor_size> sensor) const;

  /// The words of the stream's next events, with the triggers among them by time. Time may step
  /// back by up to a second, but not across a wrap. Throws `data_error` for what cannot be sent:
  /// that, a longer gap, a coordinate over 2047, or a trigger's channel over 15.
  std::string encode(const events::table& events, std::span<const events::trigger> triggers = {}) {
    return encode(events, 0, events::view(events).size, triggers);
  }
  /// The same, for the events from `first` to before `end`.
  std::string encode(const events::table& events, std::size_t first, std::size_t end,
                     std::span<const events::trigger> triggers);

  /// How often a step back has lowered TIME_HIGH, which decoders take for damage.
  std::uint64_t setbacks() const { return setbacks_; }

 private:
  /// Returns the low bits of the time, which are still to be sent.
  template <class Format>
  std::uint32_t move_clock(std::int64_t time_us);
  /// Each of these sends the events from `first` to before `last`.
  void encode_evt2(const events::table& events, std::size_t first, std::size_t last);
  void encode_evt3(const events::table& events, std::size_t first, std::size_t last);
  void encode_trigger(const events::trigger& edge);
  template <class Format>
  void put(std::uint32_t type, std::uint32_t payload);
  template <class... Parts>
  [[noreturn]] void cannot_hold(const Parts&... what) const;

  events::raw_format format_;
  std::int64_t origin_us_;
  std::uint32_t vector_columns_;
  std::int64_t last_us_ = origin_us_;
  std::int64_t tick_ = -1;  ///< When the last TIME_HIGH was sent, in ticks of 16 us.
  std::uint64_t setbacks_ = 0;
  std::string words_;
};

}  // namespace densefold::detail
