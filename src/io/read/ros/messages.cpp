#include "io/read/ros/messages.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "dispatch/operations/evt_words.hpp"

namespace densefold::detail {
namespace {

enum class message_layout : std::uint8_t {
  array,       ///< A header, a height, a width and stamped events.
  bare_array,  ///< Only events, in microseconds.
  packet,      ///< A header, a height, a width, and bytes in some encoding.
};

std::optional<message_layout> layout_of(const bag_channel& channel) {
  using enum message_layout;
  constexpr std::pair<std::string_view, message_layout> known[] = {
      {"dvs_msgs/EventArray", array},
      {"dv_ros_msgs/EventArray", array},
      {"prophesee_event_msgs/EventArray", array},
      {"prophesee_event_msgs/PropheseeEventBuffer", bare_array},
      {"event_array_msgs/EventArray", packet},
      {"event_camera_msgs/EventPacket", packet}};
  // ROS 2 has "/msg" between a package and a name.
  const std::string_view type = channel.type;
  const std::string_view package = type.substr(0, type.find('/'));
  const std::string_view name = type.substr(std::min(type.rfind('/'), type.size()));
  for (const auto& [full_name, layout] : known) {
    if (full_name.size() == package.size() + name.size() && full_name.starts_with(package) &&
        full_name.ends_with(name)) {
      return layout;
    }
  }
  return std::nullopt;
}

event_message::encoding encoding_named(std::string_view name) {
  using enum event_message::encoding;
  name = name.substr(0, name.find('\0'));  // CDR ends a string with a zero.
  if (name == "evt3") return evt3;
  if (name == "mono") return mono;
  if (name == "trigger") return trigger;
  if (name == "libcaer") return libcaer;
  if (name == "libcaer_cmp") return libcaer_cmp;
  throw malformed_bytes("the encoding " + excerpt(name) +
                        " is none of evt3, mono, trigger, libcaer and libcaer_cmp");
}

std::int64_t whole_us(std::uint64_t ns) { return static_cast<std::int64_t>(ns / 1000); }

}  // namespace

bool carries_events(const bag_channel& channel) {
  return channel.serialization != serialization::other && layout_of(channel);
}

void event_message::load(const bag_message& stored) {
  rest_ = {};
  sensor_.reset();
  sequence_ = 0;
  first_pixel_ = nullptr;
  std::string_view bytes = stored.bytes;
  size_bytes_ = static_cast<double>(bytes.size() + 1);
  const bool is_cdr = stored.channel->serialization == serialization::cdr;
  if (is_cdr) {
    if (bytes.size() < 4 || bytes[0] != 0 || bytes[1] != 1) {
      throw malformed_bytes("it is not little-endian CDR");
    }
    bytes.remove_prefix(4);
  }
  field_cursor fields(bytes, is_cdr);
  const std::optional<message_layout> layout = layout_of(*stored.channel);
  if (layout != message_layout::bare_array) {
    fields.bytes(is_cdr ? 8 : 12);  // The header's time, which in ROS 1 follows a count.
    fields.counted_bytes();         // The name of its frame.
    const auto height = fields.number<std::uint32_t>(), width = fields.number<std::uint32_t>();
    sensor_ = sensor_if_valid(width, height);
  }
  if (layout != message_layout::packet) {
    kind_ = layout == message_layout::array ? encoding::stamped : encoding::microseconds;
    return load_array(fields, is_cdr);
  }

  sequence_ = fields.number<std::uint64_t>();
  base_ns_ = fields.number<std::uint64_t>();
  kind_ = encoding_named(fields.counted_bytes());
  if (fields.number<std::uint8_t>() != 0) throw malformed_bytes("its events are big-endian");
  const std::string_view words = fields.counted_bytes();
  stride_ = kind_ == encoding::evt3 ? 1 : kind_ == encoding::libcaer_cmp ? 2 : 8;
  if (words.size() % stride_ != 0) throw malformed_bytes("it ends inside an event");
  if (fields.rest().size() > 3) throw malformed_bytes("it has bytes after its events");
  rest_ = words;
  last_stored_us_ = 0;
  compact_ = {};
}

void event_message::load_array(field_cursor fields, bool is_cdr) {
  const std::uint64_t count = fields.number<std::uint32_t>();
  const std::string_view events = fields.rest();
  const bool is_stamped = kind_ == encoding::stamped;
  // CDR aligns each field, and not each event. So the first event has other padding between its
  // pixel and its time than the rest have. `start` is where it would begin with their padding.
  const std::ptrdiff_t start = !is_cdr ? 0 : is_stamped ? -2 : 4;
  stride_ = is_cdr ? 16 : 13;
  time_at_ = is_stamped ? 4 - start : stride_ - 8;
  const std::uint64_t record_bytes = time_at_ + (is_stamped ? 9 : 8);
  const std::uint64_t end = count == 0 ? 0 : start + (count - 1) * stride_ + record_bytes;
  // CDR may pad a whole message to a multiple of four bytes.
  if (events.size() < end || events.size() > end + (is_cdr ? 3 : 0)) {
    throw malformed_bytes(concat("its size does not fit its ", counted(count, "event")));
  }
  if (count == 0) return;
  rest_ = {events.data() + start, end - start};
  first_pixel_ = events.data();
}

template <class DecodeOne>
std::size_t event_message::each_record(std::size_t most, const DecodeOne& decode_one) {
  const std::size_t stride = stride_, count = std::min(most, (rest_.size() + stride - 1) / stride);
  const char* record = take_bytes(count * stride).data();
  for (std::size_t i = 0; i < count; ++i) decode_one(i, record + i * stride);
  return count;
}

std::size_t event_message::decode(event_block out, std::size_t room) {
  switch (kind_) {
    case encoding::stamped:
    case encoding::microseconds: return decode_array(out, room);
    case encoding::mono:
      return each_record(room, [out, base_ns = base_ns_](std::size_t i, const char* event) {
        const auto pixel = load_little<std::uint32_t>(event + 4);
        out.set(i, whole_us(base_ns + load_little<std::uint32_t>(event)), bits_of(pixel, 15, 0),
                bits_of(pixel, 30, 16), pixel >> 31);
      });
    case encoding::libcaer: return decode_libcaer(out, room);
    case encoding::libcaer_cmp: return decode_libcaer_cmp(out, room);
    default: throw malformed_bytes("its encoding is not that of the messages before it");
  }
}

std::size_t event_message::decode_array(event_block out, std::size_t room) {
  const std::size_t time_at = time_at_;
  const auto decode_stamped = [out, time_at](std::size_t i, const char* pixel, const char* record) {
    const char* const stamp = record + time_at;
    const std::int64_t seconds = load_little<std::uint32_t>(stamp);
    out.set(i, seconds * 1'000'000 + load_little<std::uint32_t>(stamp + 4) / 1000,
            load_little<std::uint16_t>(pixel), load_little<std::uint16_t>(pixel + 2),
            stamp[8] != 0 ? 1 : 0);
  };
  const auto decode_plain = [out, time_at](std::size_t i, const char* pixel, const char* record) {
    const auto t = load_little<std::int64_t>(record + time_at);
    if (t <= -time_scale::limit_us || t >= time_scale::limit_us) {
      throw malformed_bytes("an event's time is out of range");
    }
    out.set(i, t, load_little<std::uint16_t>(pixel), load_little<std::uint16_t>(pixel + 2),
            pixel[4] != 0 ? 1 : 0);
  };
  const auto decode_with = [&](const auto& decode_one) {
    const char* const first_record = rest_.data();
    const std::size_t count = each_record(
        room, [decode_one](std::size_t i, const char* record) { decode_one(i, record, record); });
    // In CDR the first event's pixel is not where the others have theirs, so decode it again.
    if (const char* pixel = std::exchange(first_pixel_, nullptr)) {
      decode_one(0, pixel, first_record);
    }
    return count;
  };
  return kind_ == encoding::stamped ? decode_with(decode_stamped) : decode_with(decode_plain);
}

/// libcaer's own records. Their times have 31 bits, and the base has the rest as of the first
/// event.
std::size_t event_message::decode_libcaer(event_block out, std::size_t room) {
  constexpr std::uint32_t range_us = std::uint32_t{1} << 31;
  std::uint64_t base_ns = base_ns_;
  std::uint32_t last_us = last_stored_us_;
  const std::size_t count = each_record(room, [&, out](std::size_t i, const char* event) {
    const auto pixel = load_little<std::uint32_t>(event);
    const std::uint32_t stored_us = load_little<std::uint32_t>(event + 4) % range_us;
    if (stored_us + range_us / 2 <= last_us) base_ns += std::uint64_t{range_us} * 1000;
    last_us = stored_us;
    out.set(i, whole_us(base_ns) + stored_us, bits_of(pixel, 31, 17), bits_of(pixel, 16, 2),
            bits_of(pixel, 1, 1));
  });
  base_ns_ = base_ns;
  last_stored_us_ = last_us;
  return count;
}

/// Words of 16 bits, like EVT3's but by column: one sets x, and those after it give rows.
std::size_t event_message::decode_libcaer_cmp(event_block out, std::size_t room) {
  enum : std::uint8_t { time_high, time_low, column, row, vector_base, vector };
  compact_state now = compact_;
  const std::int64_t base_us = whole_us(base_ns_);
  std::size_t count = 0, at = 0;
  const auto emit = [&](std::uint32_t y, std::uint32_t polarity) {
    if (!now.x) throw malformed_bytes("an event comes before any column");
    out.set(count++, base_us + (now.high_us | now.low_us), *now.x,
            std::min<std::uint32_t>(y, UINT16_MAX), polarity);
  };
  for (const std::string_view words = rest_; at < words.size() && count + least_room <= room;
       at += 2) {
    const std::uint32_t word = load_little<std::uint16_t>(&words[at]);
    switch (word >> 12) {
      case time_high: now.high_us = bits_of(word, 11, 0) << 12; break;
      case time_low: now.low_us = bits_of(word, 11, 0); break;
      case column: now.x = bits_of(word, 10, 0); break;
      case row: emit(bits_of(word, 10, 0), bits_of(word, 11, 11)); break;
      case vector_base:
        now.base_y = bits_of(word, 10, 0);
        now.vector_polarity = bits_of(word, 11, 11);
        break;
      case vector:
        for (std::uint32_t mask = bits_of(word, 7, 0); mask != 0; mask &= mask - 1) {
          emit(now.base_y + std::countr_zero(mask), now.vector_polarity);
        }
        now.base_y += 8;
        break;
      default: throw malformed_bytes("a word is of an unknown kind");
    }
  }
  rest_.remove_prefix(at);
  compact_ = now;
  return count;
}

std::string_view event_message::take_bytes(std::size_t most) {
  const std::string_view taken = rest_.substr(0, most);
  rest_.remove_prefix(taken.size());
  return taken;
}

void event_message::take_triggers(std::vector<events::trigger>& triggers) {
  each_record(SIZE_MAX, [&](std::size_t, const char* edge) {
    const auto source = load_little<std::uint32_t>(edge + 4);
    triggers.push_back({whole_us(base_ns_ + load_little<std::uint32_t>(edge)),
                        static_cast<std::uint8_t>(source >> 16), source >> 31 != 0});
  });
}

}  // namespace densefold::detail
