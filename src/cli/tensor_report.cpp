#include "cli/tensor_report.hpp"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "cli/recording_input.hpp"
#include "core/fail.hpp"
#include "core/visit_dtype.hpp"
#include "io/wording.hpp"

namespace densefold::cli {
namespace {

using detail::concat;
using detail::counted;
using json = nlohmann::ordered_json;

void warn_of_saturation(const tensor& counts) {
  if (is_float(counts.dtype())) return;
  detail::visit_integer(counts.dtype(), [&]<class T>(T) {
    constexpr T most = std::numeric_limits<T>::max();
    const std::uint64_t full = std::ranges::count(counts.values<T>(), most);
    if (full == 0) return;
    warn(concat(counted(full, "count"), " reached ", +most, ", where ", to_string(counts.dtype()),
                " saturates; choose a wider --dtype"));
  });
}

json json_of(const copy_tally& tally) { return {{"copies", tally.copies}, {"bytes", tally.bytes}}; }

}  // namespace

void tensor_report::warn_of_losses() const {
  const event_tally& tally = call.events;
  const auto tell = [](std::string_view verb, std::uint64_t count, std::string_view rest) {
    if (count > 0) warn(concat(verb, " ", counted(count, "event"), " ", rest));
  };
  tell("dropped", tally.outside_sensor, "outside the " + cli::to_string(sensor) + " sensor");
  if (input.size() > 0) {
    tell("left out", tally.outside_windows,
         concat("before, between or after the windows; the recording runs from ", input.t.front(),
                "us to ", input.t.back(), "us"));
  }
  tell("read", tally.odd_polarity, "with a polarity other than -1, 0 or 1 as ON if positive");
  tell("held", tally.time_held, "that stepped back in time at the latest time so far");
  tell("dropped", tally.time_dropped, "that jumped back in time by more than --max-backstep");
  if (tally.clock_restarts > 0) {
    warn(concat("shifted later events past ", counted(tally.clock_restarts, "clock restart")));
  }
  warn_of_saturation(output);
}

std::string tensor_report::summary() const {
  return concat(densefold::to_string(output.dtype()), " ", densefold::to_string(output.shape()),
                " from ", counted(input.size(), "event"), " on ", call.backend);
}

std::string tensor_report::to_json() const {
  json windows = json::array();
  for (const interval& each : call.windows) windows.push_back(json::array({each.begin, each.end}));
  const json whole{{"backend", call.backend},
                   {"shape", std::vector(output.shape().begin(), output.shape().end())},
                   {"dtype", densefold::to_string(output.dtype())},
                   {"events",
                    {{"count", input.size()},
                     {"outside_sensor", call.events.outside_sensor},
                     {"outside_windows", call.events.outside_windows},
                     {"odd_polarity", call.events.odd_polarity},
                     {"time_held", call.events.time_held},
                     {"time_dropped", call.events.time_dropped},
                     {"clock_restarts", call.events.clock_restarts}}},
                   {"costs",
                    {{"to_device", json_of(call.costs.to_device)},
                     {"to_host", json_of(call.costs.to_host)},
                     {"allocations", call.costs.allocations},
                     {"scratch_bytes", call.costs.scratch_bytes},
                     {"launches", call.costs.launches}}},
                   {"windows", std::move(windows)}};
  return whole.dump();
}

}  // namespace densefold::cli
