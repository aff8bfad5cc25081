#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/flags/input.hpp"

namespace densefold::cli {
namespace {

using nlohmann::ordered_json;

std::uint64_t count_outside(const detail::table_columns& events, events::sensor_size sensor) {
  std::uint64_t count = 0;
  for (std::size_t i = 0; i < events.x.size(); ++i) {
    count += int{events.x[i] >= sensor.width || events.y[i] >= sensor.height};
  }
  return count;
}

ordered_json describe(const recording_input& input) {
  io::reader file = input.open();
  const std::optional<events::sensor_size> stated = input.stated_sensor(file);
  recording_stats found;
  std::uint64_t num_outside = 0;
  read_through(file, false, [&](const detail::table_columns& columns) {
    found.add(columns);
    if (stated) num_outside += count_outside(columns, *stated);
  });
  input.warn_of(file.warning_messages());
  if (found.count == 0) warn(input.path.string() + " holds no events");
  const events::sensor_size sensor = stated ? *stated : infer_sensor(found);
  return {{"format", file.format()},
          {"width", sensor.width},
          {"height", sensor.height},
          {"count", found.count},
          {"t_first", found.count == 0 ? ordered_json() : ordered_json(found.first_us)},
          {"t_last", found.count == 0 ? ordered_json() : ordered_json(found.last_us)},
          {"positive", found.positive},
          {"inversions", found.inversions},
          {"out_of_range", num_outside},
          {"triggers", file.num_triggers()}};
}

void print_stats(const ordered_json& stats) {
  for (const auto& [name, value] : stats.items()) {
    std::cout << std::left << std::setw(14) << name;
    if (value.is_number()) {
      std::cout << value.dump() << (name.starts_with("t_") ? "us\n" : "\n");
    } else {
      std::cout << (value.is_null() ? "none" : value.get<std::string>()) << '\n';
    }
  }
}

struct info {
  recording_input input;
  bool wants_json = false;

  std::vector<flag_group> flags() {
    return {{"Options",
             {input.file_flag(),
              {"--json", "", "Print one JSON object", [this](auto) { wants_json = true; }}}},
            input.option_flags()};
  }

  void run() const {
    const ordered_json stats = describe(input);
    if (wants_json) {
      std::cout << stats.dump() << '\n';
    } else {
      print_stats(stats);
    }
  }
};

}  // namespace

command info_command() {
  return make_command<info>(
      "info", "Describe a recording",
      "Times are microseconds on the sensor's clock. positive counts ON events, inversions the\n"
      "steps back in time, and out_of_range the events outside the sensor.");
}

}  // namespace densefold::cli
