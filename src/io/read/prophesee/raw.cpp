// Prophesee RAW. EVT2.1 is decoded here; the core library decodes EVT2 and EVT3.

#include <algorithm>
#include <array>
#include <bit>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "densefold/events/decoder.hpp"
#include "dispatch/operations/evt_words.hpp"
#include "dispatch/raw_packets.hpp"
#include "io/read/formats.hpp"
#include "io/read/prophesee/header.hpp"
#include "io/read/prophesee/word_source.hpp"

namespace densefold::detail {
namespace {

/// A word of EVT2.1 is one of EVT2, and a mask of the 32 columns from its x on.
class evt21_source final : public word_source {
 public:
  evt21_source(input_file& file, const prophesee_header& header)
      : word_source(file, header, "evt21") {
    const std::string_view order = evt21_word_order(header, file.peek());
    if (order != "little" && order != "legacy") {
      refuse(file, concat("EVT2.1 with the endianness ", excerpt(order)));
    }
    mask_offset_ = order == "little" ? 0 : 4;
  }

 private:
  static constexpr std::size_t word_size = 8;
  static constexpr std::size_t run_capacity = 512;

  static std::uint32_t mask_of(const char* word, std::size_t mask_offset) {
    return load_little<std::uint32_t>(word + mask_offset);
  }
  static std::uint32_t head_of(const char* word, std::size_t mask_offset) {
    return load_little<std::uint32_t>(word + (4 - mask_offset));
  }

  std::size_t decode(event_block out) override {
    const std::string_view words = peek_records(word_size, event_block::capacity, "word");
    has_words_ |= !words.empty();
    std::string_view rest = words;
    std::size_t count = 0;
    while (!rest.empty() && count + run_capacity <= event_block::capacity) {
      const std::uint32_t head = head_of(rest.data(), mask_offset_);
      const std::uint32_t type = evt2::type_of(head);
      if (type <= evt2::cd_on && state_.has_high) {
        count += decode_run(rest, out.from(count));
        continue;
      }
      if (type <= evt2::cd_on) {
        state_.tally.unplaced_events += std::popcount(mask_of(rest.data(), mask_offset_));
      } else {
        evt2::decode(state_, head, [](auto...) {});
        if (type == evt2::trigger && state_.has_high) pass_trigger(evt2::trigger_of(state_, head));
      }
      rest.remove_prefix(word_size);
    }
    file_.consume(words.size() - rest.size());
    return count;
  }

  /// Decodes the event words at the front of `words`. The first loop branches, so it only expands
  /// the masks. The second fills in the fields, and is vectorised.
  std::size_t decode_run(std::string_view& words, event_block out) const {
    std::array<std::uint32_t, run_capacity> heads;
    const std::size_t mask_offset = mask_offset_;
    const char* const end = words.data() + words.size();
    const char* word = words.data();
    std::size_t count = 0;
    for (; word != end && count + mask_bits <= run_capacity; word += word_size) {
      const std::uint32_t head = head_of(word, mask_offset);
      if (evt2::type_of(head) > evt2::cd_on) break;
      for (std::uint32_t mask = mask_of(word, mask_offset); mask != 0; mask &= mask - 1) {
        heads[count] = head;
        out.x[count++] = std::countr_zero(mask);
      }
    }
    words = {word, end};

    const std::uint64_t high_us = state_.high << evt2::low_bits;
    for (std::size_t i = 0; i < count; ++i) {
      out.set(i, static_cast<std::int64_t>(high_us | bits_of(heads[i], 27, 22)),
              bits_of(heads[i], 21, 11) + out.x[i], bits_of(heads[i], 10, 0),
              evt2::type_of(heads[i]));
    }
    return count;
  }

  std::size_t mask_offset_ = 0;
};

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
      has_words_ = true;
      has_time_ = Format::type_of(load_little<word>(&words[at])) == Format::time_high;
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
std::int64_t metavision_shift_us(input_file& file, const prophesee_header& header,
                                 std::string_view encoding) {
  const std::string_view words = file.peek();
  if (encoding == "EVT3") {
    for (std::size_t at = 0; at + 2 <= words.size(); at += 2) {
      const auto word = load_little<std::uint16_t>(&words[at]);
      if (evt3::type_of(word) == evt3::time_high) return std::max((word & 0xFFF) - 1, 0) << 12;
    }
  } else if (encoding == "EVT4") {
    if (const std::optional<std::int64_t> first_us = first_evt4_time_us(words)) return *first_us;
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
  const std::int64_t origin_us = integer_in<std::int64_t>(stated).value_or(INT64_MAX);
  if (origin_us >= -farthest_us && origin_us <= farthest_us) return origin_us;
  fail<data_error>(file.name(), ": the header's t0, ", excerpt(stated),
                   ", is not a whole number of microseconds");
}

std::unique_ptr<event_source> open_words(input_file& file, const prophesee_header& header,
                                         std::string_view encoding) {
  if (encoding == "EVT2") return std::make_unique<raw_source<evt2>>(file, header);
  if (encoding == "EVT21") return std::make_unique<evt21_source>(file, header);
  if (encoding == "EVT3") return std::make_unique<raw_source<evt3>>(file, header);
  if (encoding == "EVT4") return open_evt4(file, header);
  if (encoding.empty()) {
    fail<data_error>(file.name(),
                     ": the header does not tell the encoding, by a format line, an evt line or a "
                     "known system_ID; give it with ",
                     the_option("input_format"));
  }
  refuse(file, concat("Prophesee RAW in the encoding ", excerpt(encoding)));
}

}  // namespace

std::unique_ptr<event_source> open_raw(input_file& file, const prophesee_header& header,
                                       const io::open_options& options) {
  std::string encoding = raw_encoding(header);
  if (options.input_format.starts_with("evt")) {
    const std::string named = "EVT" + options.input_format.substr(3);
    if (!encoding.empty() && encoding != named) {
      fail<argument_error>(the_option("input_format"), " is ", options.input_format,
                           ", but the header of ", file.name(), " says ", excerpt(encoding));
    }
    encoding = named;
  }
  std::unique_ptr<event_source> source = open_words(file, header, encoding);
  return shifted_by(options.shift_time ? -metavision_shift_us(file, header, encoding)
                                       : clock_origin_us(file, header),
                    std::move(source));
}

}  // namespace densefold::detail
