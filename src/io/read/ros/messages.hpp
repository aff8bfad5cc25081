#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "io/read/block_source.hpp"
#include "io/read/ros/bag_file.hpp"
#include "io/read/ros/field_cursor.hpp"

// The ROS messages that hold events. What breaks their rules is `malformed_bytes`.
namespace densefold::detail {

/// Whether its messages are of a type that holds events or triggers.
bool carries_events(const bag_channel& channel);

/// The events of one message, and how far they have been decoded.
class event_message {
 public:
  enum class encoding : std::uint8_t {
    stamped,       ///< x, y, seconds, nanoseconds and polarity, as in dvs_msgs.
    microseconds,  ///< x, y, polarity and microseconds, as in Prophesee's first driver.
    mono,
    trigger,
    libcaer,
    libcaer_cmp,
    evt3,
  };

  /// Takes the next message, of a channel that `carries_events`. Its bytes must outlive their use.
  void load(const bag_message& stored);

  encoding kind() const { return kind_; }
  std::optional<events::sensor_size> sensor() const { return sensor_; }
  /// The driver's count of its messages. 0 if it keeps none.
  std::uint64_t sequence() const { return sequence_; }
  bool is_used_up() const { return rest_.empty(); }
  double share_left() const { return static_cast<double>(rest_.size()) / size_bytes_; }

  /// Decodes the next events, for which there must be `room` for `least_room` or more, and returns
  /// their number. Not for EVT3 or triggers.
  std::size_t decode(event_block out, std::size_t room);
  static constexpr std::size_t least_room = 8;
  /// The next bytes of EVT3.
  std::string_view take_bytes(std::size_t most);
  void skip_rest() { rest_ = {}; }
  void take_triggers(std::vector<events::trigger>& triggers);

 private:
  /// What libcaer_cmp's words have said so far. A message does not depend on those before it.
  struct compact_state {
    std::uint32_t high_us = 0;
    std::uint32_t low_us = 0;
    std::optional<std::uint32_t> x;
    std::uint32_t base_y = 0;
    std::uint32_t vector_polarity = 0;
  };

  void load_array(field_cursor fields, bool is_cdr);
  /// Calls `decode_one(i, record)` for the next `most` records, and returns their number.
  template <class DecodeOne>
  std::size_t each_record(std::size_t most, const DecodeOne& decode_one);
  std::size_t decode_array(event_block out, std::size_t room);
  std::size_t decode_libcaer(event_block out, std::size_t room);
  std::size_t decode_libcaer_cmp(event_block out, std::size_t room);

  encoding kind_ = encoding::stamped;
  std::optional<events::sensor_size> sensor_;
  std::uint64_t sequence_ = 0;
  double size_bytes_ = 1;  ///< Of the whole message.
  std::string_view rest_;
  std::size_t stride_ = 1;   ///< From one record to the next. The last may lack its padding.
  std::size_t time_at_ = 0;  ///< Within a record of an array.
  const char* first_pixel_ = nullptr;  ///< Of an array, until that event has been decoded.
  std::uint64_t base_ns_ = 0;
  std::uint32_t last_stored_us_ = 0;
  compact_state compact_;
};

}  // namespace densefold::detail
