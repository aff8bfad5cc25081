// N-MNIST and N-Caltech101: no header, and records of x, y, then p and 23 bits of time.

#include "dispatch/operations/evt_words.hpp"
#include "io/read/block_source.hpp"
#include "io/read/formats.hpp"

namespace densefold::detail {
namespace {

class atis_bin_source final : public block_source {
 public:
  explicit atis_bin_source(input_file& file) : block_source(file, "atis-bin") {}

  std::optional<bookmark> mark() const override { return mark_with(base_us_); }
  void resume(const bookmark& place) override { resume_with(place, base_us_); }

 private:
  static constexpr std::size_t record_bytes = 5;
  /// The sensor has 240 rows. A record with y = 240 marks an overflow, which adds to all later
  /// times.
  static constexpr std::uint32_t overflow_row = 240;
  static constexpr std::int64_t overflow_us = 8192;

  std::size_t decode(event_block out) override {
    const std::string_view records = peek_records(record_bytes, event_block::capacity, "record");
    std::int64_t base_us = base_us_;
    std::size_t count = 0;
    for (std::size_t at = 0; at < records.size(); at += record_bytes) {
      const std::uint32_t fields = load_big32(&records[at + 1]);
      const std::uint32_t y = bits_of(fields, 31, 24);
      if (y < overflow_row) [[likely]] {
        out.set(count++, base_us + bits_of(fields, 22, 0), static_cast<std::uint8_t>(records[at]),
                y, bits_of(fields, 23, 23));
      } else if (y == overflow_row) {
        base_us += overflow_us;
      } else {
        fail_ahead(at, "y is ", y,
                   ", and an N-MNIST .bin file has 240 rows at most. If these are a camera's words "
                   "with no header, name their format with ",
                   the_option("input_format"));
      }
    }
    base_us_ = base_us;
    file_.consume(records.size());
    return count;
  }

  std::int64_t base_us_ = 0;
};

}  // namespace

std::unique_ptr<event_source> open_atis_bin(input_file& file, const io::open_options& /*options*/) {
  return std::make_unique<atis_bin_source>(file);
}

}  // namespace densefold::detail
