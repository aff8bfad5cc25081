#include "io/evt2.hpp"

namespace densefold::detail {
namespace {

enum word_type : std::uint32_t { cd_off = 0x0, cd_on = 0x1, set_time_high = 0x8, trigger = 0xA };

}  // namespace

void decode(evt2_state& state, std::string_view words, events::table& events) {
  const std::size_t count = words.size() / sizeof(evt2_state::word);
  event_appender out(events, count);
  evt2_state now = state;  // A local copy stays in registers.
  for (std::size_t i = 0; i < count; ++i) {
    const auto word = word_at<evt2_state::word>(words, i);
    const std::uint32_t type = bits(word, 31, 28);
    if (type == cd_off || type == cd_on) {
      if (now.high.is_known) {
        out.push(now.high.value << 6 | bits(word, 27, 22), bits(word, 21, 11), bits(word, 10, 0),
                 type);
      } else {
        ++now.tally.unplaced_events;
      }
    } else if (type == set_time_high) {
      now.high.set(bits(word, 27, 0), now.tally);
    } else if (type == trigger && now.high.is_known) {
      ++now.tally.triggers;
    }
  }
  state = now;
}

}  // namespace densefold::detail
