#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "densefold/events/table.hpp"

// What the decoders of Prophesee's encodings share.
namespace densefold::detail {

static_assert(std::endian::native == std::endian::little);

/// What a stream held besides the events that were decoded.
struct evt_tally {
  std::uint64_t triggers = 0;
  std::uint64_t unplaced_events = 0;  ///< Came before their time, row or column base was known.
  std::uint64_t clock_setbacks = 0;   ///< TIME_HIGH fell, by too little for a wrap.
  std::uint64_t runaway_events = 0;   ///< Vectors carried x past 16 bits.

  bool operator==(const evt_tally&) const = default;
};

/// Word `index` of `bytes`, which need not be aligned.
template <class Word>
Word word_at(std::string_view bytes, std::size_t index) {
  Word word = 0;
  std::memcpy(&word, bytes.data() + index * sizeof(Word), sizeof(Word));
  return word;
}

/// Bits `high` down to `low` of `word`.
constexpr std::uint32_t bits(std::uint32_t word, int high, int low) {
  return (word >> low) & ((2U << (high - low)) - 1);
}

/// Appends up to `most` events to a table, without a check for each.
class event_appender {
 public:
  event_appender(events::table& table, std::size_t most) : table_(table), size_(table.size()) {
    resize(size_ + most);
    t_ = table.t.data();
    x_ = table.x.data();
    y_ = table.y.data();
    p_ = table.p.data();
  }
  event_appender(const event_appender&) = delete;
  event_appender& operator=(const event_appender&) = delete;
  ~event_appender() { resize(size_); }

  void push(std::uint64_t time_us, std::uint32_t x, std::uint32_t y, std::uint32_t polarity) {
    t_[size_] = static_cast<std::int64_t>(time_us);
    x_[size_] = static_cast<std::uint16_t>(x);
    y_[size_] = static_cast<std::uint16_t>(y);
    p_[size_] = static_cast<std::int8_t>(polarity);
    ++size_;
  }

 private:
  void resize(std::size_t size) {
    table_.t.resize(size);
    table_.x.resize(size);
    table_.y.resize(size);
    table_.p.resize(size);
  }

  events::table& table_;
  std::size_t size_;
  std::int64_t* t_ = nullptr;
  std::uint16_t* x_ = nullptr;
  std::uint16_t* y_ = nullptr;
  std::int8_t* p_ = nullptr;
};

/// The upper `Bits` bits of the sensor's clock, extended past its wraps.
template <int Bits>
struct time_high {
  std::uint64_t value = 0;  ///< wraps << Bits | the latest word's value.
  bool is_known = false;

  /// Takes a TIME_HIGH word's value. A fall by half the range or more is a wrap.
  void set(std::uint32_t next, evt_tally& tally) {
    constexpr std::uint64_t range = std::uint64_t{1} << Bits;
    const std::uint64_t last = value % range;
    if (next + range / 2 <= last) {
      value += range;
    } else if (next < last) {
      ++tally.clock_setbacks;
    }
    value = value - last + next;
    is_known = true;
  }
};

}  // namespace densefold::detail
