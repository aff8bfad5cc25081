#include <algorithm>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/backend_choice.hpp"
#include "cli/recording_input.hpp"

namespace densefold::cli {
namespace {

using json = nlohmann::ordered_json;

std::uint64_t count_outside(const events::table& events, events::sensor_size sensor) {
  std::uint64_t count = 0;
  for (std::size_t i = 0; i < events.size(); ++i) {
    count += int{events.x[i] >= sensor.width || events.y[i] >= sensor.height};
  }
  return count;
}

json figures_of(const io::recording& recording, events::sensor_size sensor) {
  const events::table& events = recording.events;
  return {{"format", recording.format},
          {"width", sensor.width},
          {"height", sensor.height},
          {"count", events.size()},
          {"t_first", events.t.empty() ? json() : json(events.t.front())},
          {"t_last", events.t.empty() ? json() : json(events.t.back())},
          {"positive", std::ranges::count_if(events.p, [](std::int8_t p) { return p > 0; })},
          {"inversions", count_inversions(events)},
          {"out_of_range", count_outside(events, sensor)},
          {"triggers", recording.triggers}};
}

void print_table(const json& figures) {
  for (const auto& [name, value] : figures.items()) {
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
  backend_choice backend;
  bool wants_json = false;

  std::vector<flag_group> flags() {
    return {{"Options",
             {input.file_flag(),
              {"--json", "", "Print one JSON object", [this](auto) { wants_json = true; }},
              input.sensor_flag()}},
            backend.flags()};
  }

  void run() const {
    context ctx = backend.open();
    const io::recording recording = input.read();
    const json figures = figures_of(recording, input.sensor_for(ctx, recording));
    if (wants_json) {
      std::cout << figures.dump() << '\n';
    } else {
      print_table(figures);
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
