#include <algorithm>

#include "reference/engines.hpp"

namespace densefold::detail::reference {

void survey_engine::begin(const survey_operation& op, buffers) {
  rules_ = op.rules;
  result_ = {};
  started_ = false;
  faulted_ = false;
}

void survey_engine::push(const input& in) {
  const event_reader events = reader_of(in);
  for (std::uint64_t i = 0; i < events.count; ++i) {
    if (!started_) {
      started_ = true;
      result_.first_us = events.t[i];
      clock_ = event_clock::starting_at(result_.first_us);
    }
    faulted_ = faulted_ || clock_.advance(events.t[i], rules_).fault != fault_kind::none;
    result_.latest_us = clock_.latest_us;
    result_.max_x = std::max(result_.max_x, events.x[i]);
    result_.max_y = std::max(result_.max_y, events.y[i]);
  }
}

}  // namespace densefold::detail::reference
