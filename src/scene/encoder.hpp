#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "densefold/events/raw.hpp"
#include "densefold/events/table.hpp"

namespace densefold::scene {

/// Turns events into the words that a camera would send, a chunk at a time. Decoding the words
/// gives the events back, in their order and with their times, however often the clock has wrapped.
///
/// As sensors do, it repeats TIME_HIGH every 16 us, though not through a long silence; and in EVT3
/// it sends neighbours in a row as groups of 12, 12 and 8 columns, from a multiple of 32.
class encoder {
 public:
  explicit encoder(events::raw_format format) : format_(format) {}

  /// What a RAW file has before the words.
  std::string header(events::sensor_size sensor) const;

  /// The words of the stream's next events. Throws `argument_error` unless times are in [0, 2^44)
  /// and coordinates at most 2047. Time may step back by up to a second, but not across a wrap;
  /// where that lowers TIME_HIGH, a decoder counts a setback.
  std::string encode(const events::table& events);

 private:
  template <class Format>
  void move_clock(std::int64_t time_us);
  void encode_evt2(const events::table& events);
  void encode_evt3(const events::table& events);
  template <class Format>
  void put(std::uint32_t type, std::uint32_t payload);

  events::raw_format format_;
  std::string words_;
  std::int64_t tick_ = -1;  ///< Of 16 us: when the last TIME_HIGH was sent.
};

}  // namespace densefold::scene
