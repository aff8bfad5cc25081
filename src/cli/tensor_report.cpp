#include "cli/tensor_report.hpp"

#include <nlohmann/json.hpp>

#include "base/errors.hpp"
#include "cli/command.hpp"
#include "cli/flag_names.hpp"
#include "pipeline/warnings.hpp"

namespace densefold::cli {
namespace {

using detail::concat;
using detail::counted;
using nlohmann::ordered_json;

ordered_json json_of(const copy_tally& tally) {
  return {{"copies", tally.copies}, {"bytes", tally.bytes}};
}

}  // namespace

void tensor_report::note(const events::window& written) {
  const tensor_view& values = written.values;
  window_shape = values.shape;
  type = values.dtype;
  if (windows) windows->push_back(written.range);
}

extents tensor_report::shape() const {
  std::vector<std::int64_t> sizes{static_cast<std::int64_t>(call.num_windows)};
  sizes.insert(sizes.end(), window_shape.begin(), window_shape.end());
  return extents(sizes);
}

void warn_of_repairs(const event_tally& tally, events::sensor_size sensor,
                     std::string_view prefix) {
  for (const std::string& sentence : detail::describe_repairs(tally, sensor)) {
    warn(concat(prefix, in_flag_names(sentence)));
  }
}

void tensor_report::warn_of_losses(std::string_view prefix) const {
  warn_of_repairs(call.events, sensor, prefix);
  if (call.times && call.events.outside_windows > 0) {
    warn(concat(prefix, has_read_all ? "left out " : "left out at least ",
                counted(call.events.outside_windows, "event"),
                " before, between or after the windows; the recording runs from ",
                call.times->begin, has_read_all ? "us to " : "us to at least ", call.times->end - 1,
                "us"));
  }
}

std::string tensor_report::summary() const {
  return concat(densefold::to_string(type), " ", densefold::to_string(shape()),
                has_read_all ? " from " : " from the first ", counted(call.num_events, "event"),
                " on ", call.backend);
}

std::string tensor_report::to_json() const {
  ordered_json edges = ordered_json::array();
  if (windows) {
    for (const interval& each : *windows)
      edges.push_back(ordered_json::array({each.begin, each.end}));
  }
  const extents sizes = shape();
  const ordered_json whole{{"backend", call.backend},
                           {"shape", std::vector(sizes.begin(), sizes.end())},
                           {"dtype", densefold::to_string(type)},
                           {"events",
                            {{"count", call.num_events},
                             {"outside_sensor", call.events.outside_sensor},
                             {"outside_windows", call.events.outside_windows},
                             {"odd_polarity", call.events.odd_polarity},
                             {"time_held", call.events.time_held},
                             {"time_dropped", call.events.time_dropped},
                             {"clock_restarts", call.events.clock_restarts},
                             {"saturated", call.events.saturated}}},
                           {"costs",
                            {{"to_device", json_of(call.costs.to_device)},
                             {"to_host", json_of(call.costs.to_host)},
                             {"allocations", call.costs.allocations},
                             {"scratch_bytes", call.costs.scratch_bytes},
                             {"launches", call.costs.launches},
                             {"waits", call.costs.waits}}},
                           {"windows", std::move(edges)}};
  return whole.dump();
}

}  // namespace densefold::cli
