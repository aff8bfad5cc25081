// AEDAT 2.0: big-endian records of an address and a time. The chip decides what an address means.
// Both axes are flipped, and the DVS128's polarity is inverted, to give the picture that jAER
// shows.

#include "base/text.hpp"
#include "base/wording.hpp"
#include "dispatch/operations/evt_words.hpp"
#include "io/read/aedat/text_header.hpp"
#include "io/read/block_source.hpp"
#include "io/read/formats.hpp"

namespace densefold::detail {
namespace {

struct dvs128_address {
  static constexpr std::uint32_t special_bits = 1U << 31 | 1U << 15;
  static std::uint32_t x(std::uint32_t address) { return bits_of(address, 7, 1); }
  static std::uint32_t y(std::uint32_t address) { return bits_of(address, 14, 8); }
  static std::uint32_t p(std::uint32_t address) { return 1 - bits_of(address, 0, 0); }
};

struct davis_address {
  /// Bit 31 marks a sample of a frame or of the IMU, and bit 10 an external input.
  static constexpr std::uint32_t special_bits = 1U << 31 | 1U << 10;
  static std::uint32_t x(std::uint32_t address) { return bits_of(address, 21, 12); }
  static std::uint32_t y(std::uint32_t address) { return bits_of(address, 30, 22); }
  static std::uint32_t p(std::uint32_t address) { return bits_of(address, 11, 11); }
};

/// The layout that v2e writes for a sensor of 640 x 480 pixels.
struct dvs640_address {
  static constexpr std::uint32_t special_bits = 1U << 31;
  static std::uint32_t x(std::uint32_t address) { return bits_of(address, 10, 1); }
  static std::uint32_t y(std::uint32_t address) { return bits_of(address, 19, 11); }
  static std::uint32_t p(std::uint32_t address) { return bits_of(address, 0, 0); }
};

enum class address_layout : std::uint8_t { dvs128, davis, dvs640 };

/// The offset of the first pixel event whose address has more than the 16 bits of a DVS128.
std::optional<std::size_t> first_long_address(std::string_view records) {
  for (std::size_t at = 0; at + 8 <= records.size(); at += 8) {
    const std::uint32_t address = load_big32(&records[at]);
    if (bits_of(address, 31, 31) == 0 && bits_of(address, 30, 16) != 0) return at;
  }
  return std::nullopt;
}

class aedat2_source final : public block_source {
 public:
  aedat2_source(input_file& file, const io::open_options& options) : block_source(file, "aedat2") {
    constexpr std::string_view chip_key = "AEChip:";
    std::string name;
    bool is_by_v2e = false;
    const aedat_header_end end =
        read_aedat_header(file, "End Of ASCII Header", [&](std::string_view line) {
          if (line.starts_with(chip_key)) name = trimmed(line.substr(chip_key.size()));
          is_by_v2e |= line.starts_with("This is") && contains(line, "in v2e");
        });
    choose_camera(name, options.stream);
    std::optional<inivation_chip> chip = chip_named(name);
    if (end == aedat_header_end::cut) {
      if (!chip) fail_in_cut_header(file);
      warn(cut_in_header);
    }
    if (!chip) chip = assume_chip(name, is_by_v2e, options);
    sensor_ = chip->sensor;
    layout_ = chip->is_davis ? address_layout::davis : address_layout::dvs128;
    if (is_by_v2e && sensor_ == events::sensor_size{640, 480}) layout_ = address_layout::dvs640;
  }

  std::optional<bookmark> mark() const override { return mark_with(clock_); }
  void resume(const bookmark& place) override { resume_with(place, clock_); }

 private:
  static constexpr std::size_t record_bytes = 8;
  static constexpr std::uint32_t camera_bits = 3;

  /// In a file with several DAVIS cameras, as in DHP19, an address's lowest bits give the camera.
  void choose_camera(std::string_view chip_name, std::string_view choice) {
    const bool has_several = contains(lower_case(chip_name), "multidavis");
    if (!has_several && !choice.empty()) {
      fail<argument_error>(the_option("stream"), " is ", excerpt(choice), ", but ", file_.name(),
                           " has only one camera");
    }
    if (!has_several) return;
    if (choice.size() != 1 || choice[0] < '0' || choice[0] > '3') {
      fail<data_error>(file_.name(), " has several cameras; choose 0, 1, 2 or 3 with ",
                       the_option("stream"));
    }
    camera_mask_ = camera_bits;
    camera_ = choice[0] - '0';
  }

  inivation_chip assume_chip(std::string_view name, bool is_by_v2e,
                             const io::open_options& options) {
    if (name.empty() && !is_by_v2e && !first_long_address(file_.peek())) {
      warn("the header names no chip; took it for a DVS128, since addresses have 16 bits");
      return {{128, 128}, false};
    }
    if (!name.empty() && !is_by_v2e && !contains(lower_case(name), "davis")) {
      refuse(file_, concat("AEDAT 2.0 from the chip ", excerpt(name)));
    }
    if (!options.sensor) {
      fail<data_error>(file_.name(), ": the header does not name a chip of known size; ",
                       is_by_v2e ? "" : "if it is a DAVIS, ", "give its size with ",
                       the_option("sensor"));
    }
    if (name.empty() && !is_by_v2e) warn("the header names no chip; took it for a DAVIS");
    return {*options.sensor, true};
  }

  std::size_t decode(event_block out) override {
    const std::string_view records = peek_records(record_bytes, event_block::capacity, "record");
    std::size_t count = 0;
    switch (layout_) {
      case address_layout::davis: count = split<davis_address>(records, out); break;
      case address_layout::dvs640: count = split<dvs640_address>(records, out); break;
      case address_layout::dvs128:
        if (const std::optional<std::size_t> at = first_long_address(records)) {
          fail_ahead(*at, "the address has more than the 16 bits of a DVS128");
        }
        count = split<dvs128_address>(records, out);
    }
    clock_.unwrap({out.t, count});
    file_.consume(records.size());
    return count;
  }

  /// A pixel outside the sensor stays outside when it is flipped, because the result wraps in 16
  /// bits.
  template <class Address>
  std::size_t split(std::string_view records, event_block out) const {
    const auto [width, height] = sensor_.value_or(events::sensor_size{});
    const std::uint32_t last_column = width - 1, last_row = height - 1;
    const std::uint32_t tested_bits = Address::special_bits | camera_mask_, camera = camera_;
    std::size_t count = 0;
    for (std::size_t at = 0; at < records.size(); at += record_bytes) {
      const std::uint32_t address = load_big32(&records[at]);
      out.set(count, load_big32(&records[at + 4]), last_column - Address::x(address),
              last_row - Address::y(address), Address::p(address));
      count += int{(address & tested_bits) == camera};
    }
    return count;
  }

  address_layout layout_ = address_layout::davis;
  std::uint32_t camera_mask_ = 0;
  std::uint32_t camera_ = 0;
  wrapping_clock clock_;
};

}  // namespace

std::unique_ptr<event_source> open_aedat2(input_file& file, const io::open_options& options) {
  return std::make_unique<aedat2_source>(file, options);
}

}  // namespace densefold::detail
