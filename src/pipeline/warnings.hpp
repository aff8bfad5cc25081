#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/errors.hpp"
#include "base/wording.hpp"
#include "densefold/events/view.hpp"
#include "densefold/report.hpp"

namespace densefold::detail {

/// A sentence, with its count, for each way in which events were dropped or repaired.
inline std::vector<std::string> describe_repairs(const event_tally& tally,
                                                 events::sensor_size sensor) {
  std::vector<std::string> sentences;
  const auto tell = [&](std::string_view verb, std::uint64_t count, std::string_view rest) {
    if (count > 0) sentences.push_back(concat(verb, " ", counted(count, "event"), " ", rest));
  };
  tell("dropped", tally.outside_sensor,
       concat("outside the ", sensor.width, "x", sensor.height, " sensor"));
  tell("read", tally.odd_polarity, "with a polarity other than -1, 0 or 1 as ON if positive");
  tell("held", tally.time_held, "that stepped back in time at the latest time so far");
  tell("dropped", tally.time_dropped, "that jumped back in time by more than max_backstep_us");
  tell("left out", tally.saturated, "where a count saturates; the option dtype has wider types");
  if (tally.clock_restarts > 0) {
    sentences.push_back("shifted later events past " +
                        counted(tally.clock_restarts, "clock restart"));
  }
  return sentences;
}

}  // namespace densefold::detail
