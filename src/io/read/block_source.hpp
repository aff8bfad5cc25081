#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>

#include "densefold/error.hpp"
#include "io/read/diagnostics.hpp"
#include "io/read/event_source.hpp"
#include "io/read/input_file.hpp"

namespace densefold::detail {

/// From bytes at any alignment.
template <class T>
T load_little(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

inline std::uint32_t load_big32(const char* bytes) {
  return __builtin_bswap32(load_little<std::uint32_t>(bytes));
}

/// Where one `decode` writes its events. They fit in the L2 cache together with their input. Pass
/// it by value: a store to `p` may alias any pointer that is not a local variable.
struct event_block {
  static constexpr std::size_t capacity = std::size_t{1} << 14;

  void set(std::size_t i, std::int64_t time_us, std::uint32_t column, std::uint32_t row,
           std::uint32_t polarity) const {
    t[i] = time_us;
    x[i] = column;
    y[i] = row;
    p[i] = polarity;
  }

  event_block from(std::size_t i) const { return {t + i, x + i, y + i, p + i}; }

  std::int64_t* __restrict t = nullptr;
  std::uint16_t* __restrict x = nullptr;
  std::uint16_t* __restrict y = nullptr;
  std::int8_t* __restrict p = nullptr;
};

/// Owns the columns of an `event_block`, which it does not initialise.
class event_storage {
 public:
  /// Room for `capacity` events or more. If it has to grow, what it held is lost.
  event_block reserve(std::size_t capacity);

 private:
  std::unique_ptr<std::byte[]> bytes_;
  std::size_t capacity_ = 0;
  event_block columns_;
};

/// The base of formats that are decoded a block at a time. It keeps the block, the warnings and
/// whether the file has ended. The block's size does not depend on what a header says.
class block_source : public event_source {
 public:
  std::string_view format() const final { return format_; }
  std::optional<events::sensor_size> sensor() const final { return sensor_; }
  events::view next_events(std::vector<events::trigger>* triggers, std::size_t wanted) final;
  events::raw_tally tally() const override { return {.triggers = num_triggers_}; }
  std::vector<message> warnings(const events::raw_tally& decoded) const final;

 protected:
  /// `file` must outlive the source.
  block_source(input_file& file, std::string_view format) : file_(file), format_(format) {}

  /// Consumes some of the file or calls `finish`. Returns the number of events, which may be 0.
  virtual std::size_t decode(event_block out) = 0;
  /// Adds the warnings whose counts grow as the file is read.
  virtual void add_running_warnings(std::vector<message>& /*warnings*/) const {}

  /// Returns from 1 to `most` whole records without consuming them. At the end of the file it
  /// returns none, and calls `finish`.
  std::string_view peek_records(std::size_t record_bytes, std::size_t most, std::string_view noun);
  /// Says that there is nothing more to decode.
  void finish() { has_finished_ = true; }
  void warn(message warning) { warnings_.push_back(std::move(warning)); }
  void pass_trigger(const events::trigger& edge);

  /// A bookmark for a format whose decoder needs only `state` to resume at this byte.
  bookmark mark_with(std::any state) const { return {file_.position_bytes(), std::move(state)}; }
  template <class State>
  void resume_with(const bookmark& place, State& state) {
    file_.seek(place.position);
    state = std::any_cast<State>(place.state);
  }

  /// Throws `data_error` for damage that lies `ahead` bytes past the file's position.
  template <class... Parts>
  [[noreturn]] void fail_ahead(std::size_t ahead, const Parts&... why) const {
    fail_as_damaged(file_, file_.position_bytes() + ahead, why...);
  }

  input_file& file_;
  std::optional<events::sensor_size> sensor_;
  std::vector<message> warnings_;

 private:
  std::string_view format_;
  event_storage storage_;
  std::vector<events::trigger>* kept_triggers_ = nullptr;
  std::uint64_t num_triggers_ = 0;
  bool has_finished_ = false;
};

/// Extends 32-bit times to 64 bits across their wraps, which come every 71.6 minutes.
class wrapping_clock {
 public:
  /// Unwraps the next stored times, in place.
  void unwrap(std::span<std::int64_t> times) {
    if (times.empty()) return;
    std::int64_t changed_bits = 0;
    for (const std::int64_t stored : times) changed_bits |= stored ^ last_;
    if (changed_bits >= half_range) {
      for (std::int64_t& time : times) time = unwrap(time);
      return;
    }
    last_ = times.back();
    if (base_ == 0) return;
    for (std::int64_t& time : times) time += base_;
  }

  /// A fall by half the range or more is a wrap. Unsorted times may also step back over one.
  std::int64_t unwrap(std::int64_t stored) {
    if (last_ - stored >= half_range) base_ += range;
    if (stored - last_ >= range - max_step_back && base_ > 0) base_ -= range;
    last_ = stored;
    return base_ + stored;
  }

 private:
  static constexpr std::int64_t range = std::int64_t{1} << 32;
  static constexpr std::int64_t half_range = range / 2;
  static constexpr std::int64_t max_step_back = 1'000'000;

  std::int64_t base_ = 0;
  std::int64_t last_ = 0;
};

}  // namespace densefold::detail
