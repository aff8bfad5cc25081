// AEDAT 3.1: packets, each with a header and events of one type from one source.

#include "base/text.hpp"
#include "base/wording.hpp"
#include "dispatch/operations/evt_words.hpp"
#include "io/read/aedat/text_header.hpp"
#include "io/read/block_source.hpp"
#include "io/read/formats.hpp"

namespace densefold::detail {
namespace {

struct aedat3_packet {
  static constexpr std::int16_t polarity_type = 1;

  std::int16_t type;
  std::int16_t source;
  std::int32_t event_bytes;
  std::int32_t time_offset;
  std::int32_t time_overflows;
  std::int32_t capacity;
  std::int32_t num_events;
  std::int32_t num_valid;
};
static_assert(sizeof(aedat3_packet) == 28);

class aedat3_source final : public block_source {
 public:
  explicit aedat3_source(input_file& file) : block_source(file, "aedat3.1") {
    const aedat_header_end end =
        read_aedat_header(file, "!END-HEADER", [&](std::string_view line) { take_line(line); });
    if (end == aedat_header_end::marked) return;
    if (!file.peek(1).empty()) fail_ahead(0, "the header stops without \"#!END-HEADER\"");
    warn(cut_in_header);
  }

  std::optional<bookmark> mark() const override { return mark_with(position_); }
  void resume(const bookmark& place) override { resume_with(place, position_); }

 private:
  static constexpr std::size_t record_bytes = 8;

  void take_line(std::string_view line) {
    constexpr std::string_view source_key = "Source ";
    const std::size_t colon = line.find(':');
    if (colon == line.npos) return;
    const std::string_view key = line.substr(0, colon);
    const std::string_view value = trimmed(line.substr(colon + 1));
    if (key == "Format" && value != "RAW")
      refuse(file_, concat("AEDAT 3.1 in the format ", excerpt(value)));
    if (!key.starts_with(source_key)) return;
    const std::optional<inivation_chip> chip = chip_named(value);
    if (chip && !sensor_) {
      sensor_ = chip->sensor;
      first_camera_ = small_number(key.substr(source_key.size()));
    }
    // With several sources, read the one whose size was taken.
    if (++num_sources_ > 1) position_.source = first_camera_;
  }

  std::size_t decode(event_block out) override {
    std::size_t count = 0;
    // Packets are often small, so a block takes many, but it does not wait for them on a pipe.
    do {
      if (position_.events_left == 0 && !begin_packet()) break;
      if (position_.events_left > 0) count = take_events(out, count);
    } while (count < event_block::capacity / 2 && !file_.peek(0).empty());
    return count;
  }

  /// Returns false at the end of the file.
  bool begin_packet() {
    if (file_.skip(position_.unused_bytes) < position_.unused_bytes) return end_in_packet();
    position_.packet_offset = file_.position_bytes();
    position_.unused_bytes = 0;
    const std::string_view header = peek_records(sizeof(aedat3_packet), 1, "packet");
    if (header.empty()) return false;
    const auto packet = load_little<aedat3_packet>(header.data());
    check(packet);
    file_.consume(header.size());

    if (packet.type == aedat3_packet::polarity_type) {
      if (!position_.source) position_.source = packet.source;
      position_.events_left = packet.source == position_.source ? packet.num_events : 0;
      foreign_events_ += packet.source == position_.source ? 0 : packet.num_valid;
      position_.base_us = std::int64_t{packet.time_overflows} << 31;
    }
    position_.unused_bytes = (packet.capacity - position_.events_left) * packet.event_bytes;
    return true;
  }

  void check(const aedat3_packet& packet) const {
    constexpr std::int32_t max_overflows = 1 << 29;  // Times then stay under 2^61.
    const bool is_polarity = packet.type == aedat3_packet::polarity_type;
    if (packet.type < 0) fail_ahead(0, "a packet's type is ", packet.type);
    if (is_polarity ? packet.event_bytes != record_bytes : packet.event_bytes < 4) {
      fail_ahead(4, "a packet of type ", packet.type, " has events of ", packet.event_bytes,
                 " bytes");
    }
    if (is_polarity ? packet.time_offset != 4
                    : packet.time_offset < 0 || packet.time_offset > packet.event_bytes - 4) {
      fail_ahead(8, "a packet has its times at byte ", packet.time_offset, " of each event");
    }
    if (packet.time_overflows < 0 || packet.time_overflows > max_overflows) {
      fail_ahead(12, "a packet's clock has overflowed ", packet.time_overflows, " times");
    }
    if (packet.num_valid < 0 || packet.num_valid > packet.num_events ||
        packet.num_events > packet.capacity) {
      fail_ahead(16, "a packet with room for ", packet.capacity, " events has ", packet.num_events,
                 ", of which ", packet.num_valid, " are valid");
    }
  }

  /// Adds to the `count` events in `out`, and returns their new number.
  std::size_t take_events(event_block out, std::size_t count) {
    const std::string_view ahead = file_.peek(record_bytes);
    if (ahead.size() < record_bytes) {
      file_.consume(ahead.size());
      end_in_packet();
      return count;
    }
    const std::size_t taken = std::min(
        {position_.events_left, ahead.size() / record_bytes, event_block::capacity - count});
    const std::int64_t base_us = position_.base_us;
    for (std::size_t at = 0; at < taken * record_bytes; at += record_bytes) {
      const auto fields = load_little<std::uint32_t>(&ahead[at]);
      const auto time = load_little<std::int32_t>(&ahead[at + 4]);
      const bool is_valid = bits_of(fields, 0, 0) == 1;
      if (time < 0 && is_valid) fail_ahead(at + 4, "an event's time is negative");
      out.set(count, base_us + time, bits_of(fields, 31, 17), bits_of(fields, 16, 2),
              bits_of(fields, 1, 1));
      count += is_valid;
    }
    position_.events_left -= taken;
    file_.consume(taken * record_bytes);
    return count;
  }

  bool end_in_packet() {
    warn(concat("the file was cut short inside the packet at byte ", position_.packet_offset));
    finish();
    return false;
  }

  void add_running_warnings(std::vector<message>& warnings) const override {
    if (foreign_events_ == 0) return;
    warnings.push_back(concat("read source ", position_.source.value_or(0), ", and skipped ",
                              counted(foreign_events_, "event"), " of others"));
  }

  /// The position within the packets, which is all that a bookmark needs.
  struct packet_position {
    std::optional<int> source;
    std::uint64_t packet_offset = 0;
    std::size_t events_left = 0;
    std::uint64_t unused_bytes = 0;  ///< To skip after this packet's wanted events.
    std::int64_t base_us = 0;
  };

  packet_position position_;
  std::optional<int> first_camera_;
  std::size_t num_sources_ = 0;
  std::uint64_t foreign_events_ = 0;
};

}  // namespace

std::unique_ptr<event_source> open_aedat3(input_file& file, const io::open_options& /*options*/) {
  return std::make_unique<aedat3_source>(file);
}

}  // namespace densefold::detail
