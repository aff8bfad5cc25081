// AEDAT 2.0: big-endian records of an address and a time. The chip decides what an address means.
// Both axes and the DVS128's polarity are turned, to give the picture that jAER shows.

#include "core/evt_words.hpp"
#include "io/ascii.hpp"
#include "io/block_source.hpp"
#include "io/formats.hpp"
#include "io/formats/aedat_header.hpp"
#include "io/formats/wrapping_clock.hpp"

namespace densefold::detail {
namespace {

struct dvs128_address {
  static bool is_pixel(std::uint32_t address) { return bits_of(address, 15, 15) == 0; }
  static std::uint32_t x(std::uint32_t address) { return bits_of(address, 7, 1); }
  static std::uint32_t y(std::uint32_t address) { return bits_of(address, 14, 8); }
  static std::uint32_t p(std::uint32_t address) { return 1 - bits_of(address, 0, 0); }
};

struct davis_address {
  /// Bit 31 marks a sample of a frame or of the IMU, and bit 10 an external input.
  static bool is_pixel(std::uint32_t address) { return (address & (1U << 31 | 1U << 10)) == 0; }
  static std::uint32_t x(std::uint32_t address) { return bits_of(address, 21, 12); }
  static std::uint32_t y(std::uint32_t address) { return bits_of(address, 30, 22); }
  static std::uint32_t p(std::uint32_t address) { return bits_of(address, 11, 11); }
};

class aedat2_source final : public block_source {
 public:
  aedat2_source(input_file& file, const io::open_options& options) : block_source(file, "aedat2") {
    constexpr std::string_view chip_key = "AEChip:";
    std::string name;
    const aedat_header_end end =
        read_aedat_header(file, "End Of ASCII Header", [&](std::string_view line) {
          if (line.starts_with(chip_key)) name = trimmed(line.substr(chip_key.size()));
        });
    const std::optional<inivation_chip> known = chip_named(name);
    if (end == aedat_header_end::cut) {
      if (!known) fail_in_cut_header(file);
      warn(cut_in_header);
    }
    chip_ = known ? *known : assume_chip(name, options);
    sensor_ = chip_.sensor;
  }

  std::optional<bookmark> mark() const override { return mark_with(clock_); }
  void resume(const bookmark& place) override { resume_with(place, clock_); }

 private:
  static constexpr std::size_t record_bytes = 8;

  inivation_chip assume_chip(std::string_view name, const io::open_options& options) {
    if (name.empty() && first_wide_address(file_.peek()) == std::string_view::npos) {
      warn("the header names no chip; took it for a DVS128, since addresses have 16 bits");
      return {{128, 128}, false};
    }
    if (!name.empty() && !contains(lower_case(name), "davis")) {
      refuse(file_, concat("AEDAT 2.0 from the chip ", excerpt(name)));
    }
    if (!options.sensor) {
      fail<data_error>(file_.name(),
                       ": the header does not name a chip of known size; if it is a DAVIS, give "
                       "its size with the option sensor");
    }
    if (name.empty()) warn("the header names no chip; took it for a DAVIS");
    return {*options.sensor, true};
  }

  static std::size_t first_wide_address(std::string_view records) {
    for (std::size_t at = 0; at + record_bytes <= records.size(); at += record_bytes) {
      if (load_little<std::uint16_t>(&records[at]) != 0) return at;
    }
    return std::string_view::npos;
  }

  std::size_t decode(event_block out) override {
    const std::string_view records = peek_records(record_bytes, event_block::capacity, "record");
    if (const std::size_t at = chip_.is_davis ? records.npos : first_wide_address(records);
        at != records.npos) {
      fail_ahead(at, "the address has more than the 16 bits of a DVS128");
    }
    const std::size_t count =
        chip_.is_davis ? split<davis_address>(records, out) : split<dvs128_address>(records, out);
    clock_.unwrap({out.t, count});
    file_.consume(records.size());
    return count;
  }

  /// In 16 bits, a pixel outside the sensor is still outside once it is turned.
  template <class Address>
  std::size_t split(std::string_view records, event_block out) const {
    const std::uint32_t last_column = chip_.sensor.width - 1;
    const std::uint32_t last_row = chip_.sensor.height - 1;
    std::size_t count = 0;
    for (std::size_t at = 0; at < records.size(); at += record_bytes) {
      const std::uint32_t address = load_big32(&records[at]);
      out.set(count, load_big32(&records[at + 4]), last_column - Address::x(address),
              last_row - Address::y(address), Address::p(address));
      count += Address::is_pixel(address);
    }
    return count;
  }

  inivation_chip chip_;
  wrapping_clock clock_;
};

}  // namespace

std::unique_ptr<event_source> open_aedat2(input_file& file, const io::open_options& options) {
  return std::make_unique<aedat2_source>(file, options);
}

}  // namespace densefold::detail
