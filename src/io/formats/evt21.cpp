// Prophesee RAW in EVT2.1: a word is one of EVT2, and a mask of the 32 columns from its x on.

#include <bit>

#include "core/evt_words.hpp"
#include "io/block_source.hpp"
#include "io/formats.hpp"
#include "io/formats/raw_camera.hpp"

namespace densefold::detail {
namespace {

class evt21_source final : public block_source {
 public:
  evt21_source(input_file& file, const prophesee_header& header) : block_source(file, "evt21") {
    const std::string_view order = evt21_word_order(header);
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

  std::size_t decode(event_block out) override {
    const std::string_view words = peek_records(word_size, event_block::capacity, "word");
    const char* const masks = words.data() + (words.empty() ? 0 : mask_offset_);
    const char* const heads = words.data() + (words.empty() ? 0 : 4 - mask_offset_);
    has_words_ |= !words.empty();

    evt_state now = state_;  // Stores of polarities may alias anything that is not local.
    std::size_t count = 0;
    std::size_t at = 0;
    for (; at < words.size() && count + mask_bits <= event_block::capacity; at += word_size) {
      const auto head = load_little<std::uint32_t>(heads + at);
      auto mask = load_little<std::uint32_t>(masks + at);
      const std::uint32_t type = evt2::type_of(head);
      if (type > evt2::cd_on) {
        evt2::decode(now, head, [](auto...) {});
        if (type == evt2::trigger && now.has_high) pass_trigger(evt2::trigger_of(now, head));
      } else if (!now.has_high) {
        now.tally.unplaced_events += std::popcount(mask);
      } else {
        const auto time =
            static_cast<std::int64_t>(now.high << evt2::low_bits | bits_of(head, 27, 22));
        for (; mask != 0; mask &= mask - 1) {
          out.set(count++, time, bits_of(head, 21, 11) + std::countr_zero(mask),
                  bits_of(head, 10, 0), type);
        }
      }
    }
    state_ = now;
    file_.consume(at);
    return count;
  }

  void add_running_warnings(std::vector<std::string>& warnings) const override {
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
