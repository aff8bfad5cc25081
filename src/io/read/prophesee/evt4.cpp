// Prophesee's EVT4. Its words have the fields of EVT2's, under other types. A vector takes two
// words: that of an event, and a mask of the 32 columns from its x on.

#include <bit>

#include "dispatch/operations/evt_words.hpp"
#include "io/read/formats.hpp"
#include "io/read/prophesee/word_source.hpp"

namespace densefold::detail {
namespace {

enum evt4_type : std::uint8_t {
  evt4_trigger = 0x9,
  evt4_off = 0xA,
  evt4_on = 0xB,
  evt4_vector_off = 0xC,
  evt4_vector_on = 0xD,
  evt4_time_high = 0xE,
};

bool is_evt4_vector(std::uint32_t word) {
  return evt2::type_of(word) == evt4_vector_off || evt2::type_of(word) == evt4_vector_on;
}

class evt4_source final : public word_source {
 public:
  evt4_source(input_file& file, const prophesee_header& header)
      : word_source(file, header, "evt4") {}

 private:
  static constexpr std::size_t word_bytes = 4;

  std::size_t decode(event_block out) override {
    const std::string_view ahead = file_.peek(2 * word_bytes);
    std::string_view rest = ahead;
    std::size_t count = 0;
    while (rest.size() >= word_bytes && count + mask_bits <= event_block::capacity) {
      const auto word = load_little<std::uint32_t>(rest.data());
      const std::size_t size = is_evt4_vector(word) ? 2 * word_bytes : word_bytes;
      if (rest.size() < size) break;
      const std::uint32_t type = evt2::type_of(word);
      if (type >= evt4_off && type <= evt4_vector_on) {
        const auto mask = size > word_bytes ? load_little<std::uint32_t>(&rest[word_bytes]) : 1;
        count += decode_events(word, mask, out.from(count));
      } else if (type == evt4_time_high) {
        state_.set_high<evt2::high_bits>(bits_of(word, 27, 0));
      } else if (type == evt4_trigger && state_.has_high) {
        ++state_.tally.triggers;
        pass_trigger(evt2::trigger_of(state_, word));
      }
      rest.remove_prefix(size);
    }
    if (rest.size() == ahead.size()) {
      peek_records(2 * word_bytes, 1, "word");  // Ends the file, with a warning if any is left.
      return 0;
    }
    has_words_ = true;
    file_.consume(ahead.size() - rest.size());
    return count;
  }

  std::size_t decode_events(std::uint32_t word, std::uint32_t mask, event_block out) {
    if (!state_.has_high) {
      state_.tally.unplaced_events += std::popcount(mask);
      return 0;
    }
    const auto t = static_cast<std::int64_t>(state_.high << evt2::low_bits | bits_of(word, 27, 22));
    std::size_t count = 0;
    for (; mask != 0; mask &= mask - 1) {
      out.set(count++, t, bits_of(word, 21, 11) + std::countr_zero(mask), bits_of(word, 10, 0),
              bits_of(word, 28, 28));
    }
    return count;
  }
};

}  // namespace

std::optional<std::int64_t> first_evt4_time_us(std::string_view words) {
  for (std::size_t at = 0; at + 4 <= words.size();) {
    const auto word = load_little<std::uint32_t>(&words[at]);
    if (evt2::type_of(word) == evt4_time_high) {
      return std::int64_t{bits_of(word, 27, 0)} << evt2::low_bits;
    }
    at += is_evt4_vector(word) ? 8 : 4;
  }
  return std::nullopt;
}

std::unique_ptr<event_source> open_evt4(input_file& file, const prophesee_header& header) {
  return std::make_unique<evt4_source>(file, header);
}

}  // namespace densefold::detail
