// Prophesee RAW in EVT2.1: a word is one of EVT2, and a mask of the 32 columns from its x on.

#include <array>
#include <bit>

#include "dispatch/operations/evt_words.hpp"
#include "io/read/block_source.hpp"
#include "io/read/formats.hpp"
#include "io/read/prophesee/raw_camera.hpp"

namespace densefold::detail {
namespace {

class evt21_source final : public block_source {
 public:
  evt21_source(input_file& file, const prophesee_header& header) : block_source(file, "evt21") {
    const std::string_view order = evt21_word_order(header, file.peek());
    if (order != "little" && order != "legacy") {
      refuse(file, concat("EVT2.1 with the endianness ", excerpt(order)));
    }
    mask_offset_ = order == "little" ? 0 : 4;
    sensor_ = raw_sensor(header, warnings_);
    if (header.is_cut()) warn(cut_in_header);
  }

  events::raw_tally tally() const override { return state_.tally; }

  std::optional<bookmark> mark() const override { return mark_with(state_); }
  void resume(const bookmark& place) override { resume_with(place, state_); }

 private:
  static constexpr std::size_t word_size = 8;
  static constexpr std::size_t mask_bits = 32;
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

  void add_running_warnings(std::vector<message>& warnings) const override {
    if (has_words_ && !state_.has_high) warnings.emplace_back(never_gives_a_time);
  }

  evt_state state_;
  std::size_t mask_offset_ = 0;
  bool has_words_ = false;
};

}  // namespace

std::unique_ptr<event_source> open_evt21(input_file& file, const prophesee_header& header) {
  return std::make_unique<evt21_source>(file, header);
}

}  // namespace densefold::detail
