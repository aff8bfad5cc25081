// Prophesee RAW in EVT2 and EVT3, whose words the core library decodes.

#include <algorithm>
#include <charconv>
#include <cstring>

#include "base/errors.hpp"
#include "densefold/events/decoder.hpp"
#include "dispatch/operations/evt_words.hpp"
#include "dispatch/raw_packets.hpp"
#include "io/read/block_source.hpp"
#include "io/read/formats.hpp"
#include "io/read/prophesee/raw_camera.hpp"

namespace densefold::detail {
namespace {

template <class Format>
class raw_source final : public event_source {
 public:
  raw_source(input_file& file, const prophesee_header& header) : file_(file) {
    sensor_ = raw_sensor(header, header_warnings_);
    if (header.is_cut()) header_warnings_.emplace_back(cut_in_header);
  }

  std::string_view format() const override { return is_evt2 ? "evt2" : "evt3"; }
  std::optional<events::raw_format> raw_format() const override { return encoding; }
  std::optional<events::sensor_size> sensor() const override { return sensor_; }
  events::raw_tally tally() const override { return decoder_.tally(); }

  events::view next_events(std::vector<events::trigger>* triggers, std::size_t wanted) override {
    for (;;) {
      const bytes_view words = next_raw(std::max(packet_bytes, wanted * sizeof(word))).bytes;
      const events::view block =
          triggers ? decoder_.decode(words, *triggers) : decoder_.decode(words);
      if (block.size > 0 || words.size == 0) return block;
    }
  }

  events::raw_view next_raw(std::uint64_t max_bytes) override {
    const std::size_t wanted = std::max(max_bytes - max_bytes % sizeof(word), sizeof(word));
    std::string_view words = file_.peek(wanted).substr(0, wanted);
    partial_bytes_ += words.size() % sizeof(word);
    file_.consume(words.size());
    words.remove_suffix(words.size() % sizeof(word));
    look_for_time(words);
    return {encoding, {words.data(), words.size()}};
  }

  std::vector<message> warnings(const events::raw_tally& decoded) const override {
    std::vector<message> all = header_warnings_;
    warn_of(decoded, all);
    if (has_words_ && !has_time_) all.emplace_back(never_gives_a_time);
    if (partial_bytes_ > 0) all.push_back(cut_short(partial_bytes_, "word"));
    if (file_.has_shrunk()) all.emplace_back(file_shrank);
    return all;
  }

  std::optional<bookmark> mark() const override {
    return bookmark{file_.position_bytes(), decoder_access::state_of(decoder_)};
  }

  void resume(const bookmark& place) override {
    file_.seek(place.position);
    decoder_access::state_of(decoder_) = std::any_cast<evt_state>(place.state);
  }

  std::optional<time_bounds> skim() override {
    const std::string_view words = file_.peek().substr(0, input_file::block_bytes);
    const std::size_t size = words.size() - words.size() % sizeof(word);
    const auto times = decoder_access::skim(decoder_, {words.data(), size});
    if (!times) return event_source::skim();
    file_.consume(size);
    return times;
  }

 private:
  using word = typename Format::word;
  static constexpr bool is_evt2 = std::is_same_v<Format, evt2>;
  static constexpr auto encoding = is_evt2 ? events::raw_format::evt2 : events::raw_format::evt3;
  /// The words and their events stay in the cache together.
  static constexpr std::size_t packet_bytes = std::size_t{32} << 10;

  void look_for_time(std::string_view words) {
    for (std::size_t at = 0; at < words.size() && !has_time_; at += sizeof(word)) {
      word next = 0;
      std::memcpy(&next, &words[at], sizeof next);
      has_words_ = true;
      has_time_ = Format::type_of(next) == Format::time_high;
    }
  }

  input_file& file_;
  events::decoder decoder_{encoding};
  std::optional<events::sensor_size> sensor_;
  std::vector<message> header_warnings_;
  std::size_t partial_bytes_ = 0;
  bool has_words_ = false;
  bool has_time_ = false;
};

/// What Metavision subtracts by default: the time of the first TIME_HIGH, in EVT3 minus one step of
/// the clock.
std::int64_t metavision_shift_us(input_file& file, const prophesee_header& header) {
  const std::string encoding = raw_encoding(header);
  const std::string_view words = file.peek();
  if (encoding == "EVT3") {
    for (std::size_t at = 0; at + 2 <= words.size(); at += 2) {
      const auto word = load_little<std::uint16_t>(&words[at]);
      if (evt3::type_of(word) == evt3::time_high) return std::max((word & 0xFFF) - 1, 0) << 12;
    }
  } else {
    // One half of an EVT2.1 word has the layout of an EVT2 word.
    const std::size_t stride = encoding == "EVT2" ? 4 : 8;
    const std::size_t first = stride == 8 && evt21_word_order(header, words) != "legacy" ? 4 : 0;
    for (std::size_t at = first; at + 4 <= words.size(); at += stride) {
      const auto word = load_little<std::uint32_t>(&words[at]);
      if (evt2::type_of(word) == evt2::time_high) return std::int64_t{bits_of(word, 27, 0)} << 6;
    }
  }
  if (words.size() < input_file::block_bytes) return 0;
  fail<data_error>(file.name(), " gives no time in its first 128 KiB, so it cannot be shifted");
}

/// The line "% t0" has the time at which the clock of the words began. faery writes it too.
std::int64_t clock_origin_us(const input_file& file, const prophesee_header& header) {
  const std::string_view stated = header["t0"];
  if (stated.empty()) return 0;
  constexpr std::int64_t farthest_us = std::int64_t{1} << 62;
  const char* const end = std::to_address(stated.end());
  std::int64_t origin_us = INT64_MAX;
  const bool is_whole = std::from_chars(std::to_address(stated.begin()), end, origin_us).ptr == end;
  if (is_whole && origin_us >= -farthest_us && origin_us <= farthest_us) return origin_us;
  fail<data_error>(file.name(), ": the header's t0, ", excerpt(stated),
                   ", is not a whole number of microseconds");
}

std::unique_ptr<event_source> open_words(input_file& file, const prophesee_header& header) {
  const std::string encoding = raw_encoding(header);
  if (encoding == "EVT2") return std::make_unique<raw_source<evt2>>(file, header);
  if (encoding == "EVT21") return open_evt21(file, header);
  if (encoding == "EVT3") return std::make_unique<raw_source<evt3>>(file, header);
  if (encoding.empty()) {
    fail<data_error>(file.name(),
                     ": the header does not tell the encoding, by a format line, an evt line or a "
                     "known system_ID; begin the file with \"% evt 2.0\" or \"% evt 3.0\"");
  }
  refuse(file, concat("Prophesee RAW in the encoding ", excerpt(encoding)));
}

}  // namespace

std::unique_ptr<event_source> open_raw(input_file& file, const prophesee_header& header,
                                       const io::open_options& options) {
  std::unique_ptr<event_source> source = open_words(file, header);
  return shifted_by(
      options.shift_time ? -metavision_shift_us(file, header) : clock_origin_us(file, header),
      std::move(source));
}

}  // namespace densefold::detail
