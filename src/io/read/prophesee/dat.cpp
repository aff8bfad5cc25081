// Prophesee DAT: a byte for the type, one for the size, and records of a time and an address.

#include "base/text.hpp"
#include "dispatch/operations/evt_words.hpp"
#include "io/read/block_source.hpp"
#include "io/read/formats.hpp"
#include "io/read/prophesee/header.hpp"

namespace densefold::detail {
namespace {

class dat_source final : public block_source {
 public:
  dat_source(input_file& file, const prophesee_header& header) : block_source(file, "dat") {
    read_sensor(header);
    const std::string_view start = file.peek(2);
    if (start.size() < 2) {
      file.consume(start.size());
      warn(cut_in_header);
      return;
    }
    const int type = static_cast<std::uint8_t>(start[0]);
    const std::size_t size = static_cast<std::uint8_t>(start[1]);
    if (type != event_2d && type != event_cd && type != external_trigger) {
      fail_ahead(0, "the type of the records is ", type,
                 "; expected 0 or 12 (pixel events), or 14 (triggers)");
    }
    if (size != record_bytes) fail_ahead(1, "the size of a record is ", size, "; expected 8");
    file.consume(2);

    holds_triggers_ = type == external_trigger;
    is_old_ = header["version"] == "0" || header["version"] == "1";
    if (!is_old_ && header["version"] != "2")
      warn("the header gives no known version; read it as 2");
  }

  std::optional<bookmark> mark() const override { return mark_with(clock_); }
  void resume(const bookmark& place) override { resume_with(place, clock_); }

 private:
  enum record_type { event_2d = 0, event_cd = 12, external_trigger = 14 };
  static constexpr std::size_t record_bytes = 8;

  void read_sensor(const prophesee_header& header) {
    sensor_ = sensor_if_valid(small_number(header["width"]), small_number(header["height"]));
    if (sensor_) return;
    if (header.has("width") || header.has("height")) {
      warn(
          "ignored the sensor size in \"% Width\" and \"% Height\": expected both, from 1 to "
          "65535");
    }
    sensor_ = raw_sensor(header, warnings_);
  }

  std::size_t decode(event_block out) override {
    const std::string_view records = peek_records(record_bytes, event_block::capacity, "record");
    const std::size_t count = holds_triggers_ ? 0 : records.size() / record_bytes;
    if (holds_triggers_) {
      pass_triggers(records);
    } else if (is_old_) {
      split<9, 8>(records.data(), count, out);
    } else {
      split<14, 14>(records.data(), count, out);
    }
    clock_.unwrap({out.t, count});
    file_.consume(records.size());
    return count;
  }

  /// An address is x, y and p, from its lowest bit up.
  template <int XBits, int YBits>
  void split(const char* __restrict records, std::size_t count, event_block out) const {
    constexpr int p_bit = XBits + YBits;
    const auto address_of = [&](std::size_t i) {
      return load_little<std::uint32_t>(records + i * record_bytes + 4);
    };
    std::uint32_t all_bits = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint32_t address = address_of(i);
      out.set(i, load_little<std::uint32_t>(records + i * record_bytes),
              bits_of(address, XBits - 1, 0), bits_of(address, p_bit - 1, XBits),
              bits_of(address, p_bit, p_bit));
      all_bits |= address;
    }
    // The old layout leaves its upper bits undefined.
    if (is_old_ || all_bits >> p_bit <= 1) return;
    std::size_t bad = 0;
    while (address_of(bad) >> p_bit <= 1) ++bad;
    fail_ahead(bad * record_bytes, "the polarity is ", address_of(bad) >> p_bit,
               "; expected 0 or 1");
  }

  void pass_triggers(std::string_view records) {
    for (std::size_t at = 0; at < records.size(); at += record_bytes) {
      const auto fields = load_little<std::uint32_t>(&records[at + 4]);
      pass_trigger({clock_.unwrap(load_little<std::uint32_t>(&records[at])),
                    static_cast<std::uint8_t>(bits_of(fields, 31, 26)),
                    bits_of(fields, 3, 0) != 0});
    }
  }

  wrapping_clock clock_;
  bool holds_triggers_ = false;
  bool is_old_ = false;
};

}  // namespace

std::unique_ptr<event_source> open_dat(input_file& file, const prophesee_header& header) {
  return std::make_unique<dat_source>(file, header);
}

}  // namespace densefold::detail
