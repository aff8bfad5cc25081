#pragma once

#include <algorithm>

#include "dispatch/backends.hpp"
#include "dispatch/operations/event_math.hpp"

namespace densefold::detail::reference {

/// Looks at every event.
class survey_engine {
 public:
  explicit survey_engine(backend_settings&) {}

  void begin(const survey_operation& op, buffers) {
    rules_ = op.rules;
    result_ = {};
    started_ = false;
    faulted_ = false;
  }

  void push(const input& in) {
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

  void finish(outcome& result) const { result.survey = result_; }

 private:
  event_rules rules_;
  survey_result result_;
  event_clock clock_;
  bool started_ = false;
  bool faulted_ = false;
};

}  // namespace densefold::detail::reference
