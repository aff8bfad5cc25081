// Event Stream 2: an event is a byte with its time delta, then x and y. The highest byte values
// have no x and y, and only advance the time.

#include "io/read/block_source.hpp"
#include "io/read/formats.hpp"

namespace densefold::detail {
namespace {

struct es_dvs {
  static constexpr std::uint32_t first_overflow_byte = 0xFE;
  static std::uint32_t overflow_us(std::uint32_t byte) { return 127 * (byte & 1); }
  static std::uint32_t step_us(std::uint32_t byte) { return byte >> 1; }
  static std::uint32_t polarity(std::uint32_t byte) { return byte & 1; }
  static bool is_change(std::uint32_t /*byte*/) { return true; }
};

struct es_atis {
  static constexpr std::uint32_t first_overflow_byte = 0xFC;
  static std::uint32_t overflow_us(std::uint32_t byte) { return 63 * (byte & 3); }
  static std::uint32_t step_us(std::uint32_t byte) { return byte >> 2; }
  static std::uint32_t polarity(std::uint32_t byte) { return byte >> 1 & 1; }
  /// Whether it is a change event. An ATIS also sends exposure measurements.
  static bool is_change(std::uint32_t byte) { return (byte & 1) == 0; }
};

template <class Type>
class event_stream_source final : public block_source {
 public:
  event_stream_source(input_file& file, events::sensor_size sensor)
      : block_source(file, "es"), last_row_(sensor.height - 1) {
    sensor_ = sensor;
  }

  std::optional<bookmark> mark() const override { return mark_with(time_us_); }
  void resume(const bookmark& place) override { resume_with(place, time_us_); }

 private:
  static constexpr std::size_t event_bytes = 5;

  std::size_t decode(event_block out) override {
    const std::string_view ahead =
        file_.peek(event_bytes).substr(0, event_block::capacity * event_bytes);
    if (ahead.size() < event_bytes) return end_with(ahead);

    const std::uint32_t last_row = last_row_;
    std::int64_t time = time_us_;
    std::size_t count = 0;
    std::size_t at = 0;
    while (at + event_bytes <= ahead.size()) {
      const std::uint32_t byte = static_cast<std::uint8_t>(ahead[at]);
      if (byte >= Type::first_overflow_byte) {
        time += Type::overflow_us(byte);
        ++at;
        continue;
      }
      time += Type::step_us(byte);
      // The stored origin is at the bottom. In 16 bits, a row outside the sensor stays outside.
      out.set(count, time, load_little<std::uint16_t>(&ahead[at + 1]),
              last_row - load_little<std::uint16_t>(&ahead[at + 3]), Type::polarity(byte));
      count += Type::is_change(byte);
      at += event_bytes;
    }
    time_us_ = time;
    file_.consume(at);
    return count;
  }

  std::size_t end_with(std::string_view rest) {
    file_.consume(rest.size());
    while (!rest.empty() && static_cast<std::uint8_t>(rest[0]) >= Type::first_overflow_byte) {
      rest.remove_prefix(1);
    }
    if (!rest.empty()) warn(cut_short(rest.size(), "event"));
    finish();
    return 0;
  }

  std::uint32_t last_row_;
  std::int64_t time_us_ = 0;
};

}  // namespace

std::unique_ptr<event_source> open_event_stream(input_file& file,
                                                const io::open_options& /*options*/) {
  enum offset : std::size_t {
    version_at = 12,
    type_at = 15,
    width_at = 16,
    height_at = 18,
    end = 20
  };
  enum type : int { generic = 0, dvs = 1, atis = 2, colour = 4 };

  const std::string_view header = file.peek(end);
  if (header.size() <= type_at) fail_in_cut_header(file);
  const int version = static_cast<std::uint8_t>(header[version_at]);
  const int kind = static_cast<std::uint8_t>(header[type_at]);
  if (version != 2) refuse(file, concat("an Event Stream file of version ", version));
  if (kind == generic) refuse(file, "an Event Stream file of generic events");
  if (kind == colour) refuse(file, "an Event Stream file of colour events");
  if (kind != dvs && kind != atis) {
    fail_as_damaged(file, type_at, "the type is ", kind, "; expected 1 (DVS) or 2 (ATIS)");
  }
  if (header.size() < end) fail_in_cut_header(file);
  const events::sensor_size sensor{load_little<std::uint16_t>(&header[width_at]),
                                   load_little<std::uint16_t>(&header[height_at])};
  if (sensor.width == 0 || sensor.height == 0) {
    fail_as_damaged(file, width_at, "the sensor is ", sensor.width, "x", sensor.height);
  }
  file.consume(end);
  if (kind == dvs) return std::make_unique<event_stream_source<es_dvs>>(file, sensor);
  return std::make_unique<event_stream_source<es_atis>>(file, sensor);
}

}  // namespace densefold::detail
