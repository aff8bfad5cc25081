#include <cmath>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/figure_text.hpp"
#include "base/wording.hpp"
#include "cli/flags/output.hpp"
#include "cli/flags/recordings.hpp"
#include "cli/terminal.hpp"
#include "pipeline/preprocess/discovery.hpp"
#include "pipeline/summary.hpp"

namespace densefold::cli {
namespace {

using nlohmann::ordered_json;

ordered_json figures_of(const recording_input& input, const io::reader& file,
                        const detail::recording_summary& found) {
  const events::sensor_size sensor =
      found.sensor ? *found.sensor : input.inferred_sensor(found.bounds);
  const auto unless_empty = [&](auto value) {
    return found.count == 0 ? ordered_json() : ordered_json(value);
  };
  const std::optional<double> rate_hz = found.rate_hz();
  return {{"format", file.format()},
          {"width", sensor.width},
          {"height", sensor.height},
          {"count", found.count},
          {"t_first", unless_empty(found.first_us)},
          {"t_last", unless_empty(found.last_us)},
          {"positive", found.positive},
          {"inversions", found.inversions},
          {"out_of_range", found.out_of_range},
          {"triggers", file.num_triggers()},
          {"duration_us", unless_empty(found.duration_us())},
          {"rate_hz", rate_hz ? ordered_json(*rate_hz) : ordered_json()}};
}

std::string figure_text(std::string_view name, const ordered_json& value) {
  if (value.is_null()) return "none";
  if (value.is_string()) return value.get<std::string>();
  if (name == "duration_us") {
    return detail::concat(value.dump(), " (", detail::duration_text(value.get<double>() / 1e6),
                          ")");
  }
  if (name == "rate_hz") {
    const auto hz = value.get<double>();
    return detail::concat(std::round(hz), " (", detail::rate_text(hz, "events"), ")");
  }
  return value.dump() + (name.starts_with("t_") ? "us" : "");
}

void print_figure(std::string_view name, std::string_view text) {
  std::cout << std::left << std::setw(14) << name << detail::printable(text) << '\n';
}

class info {
 public:
  std::vector<flag_group> flags() {
    return {{"Options",
             {files_flag(input_, paths_, "Or several, or folders of them"),
              {"--json", "", "Print a line of JSON for each", [this](auto) { wants_json_ = true; }},
              {"--png", "PATH", "Draw the event rate over time",
               [this](auto text) { png_ = parse_output(text, {".png"}); }}}},
            input_.option_flags()};
  }

  void run() {
    if (paths_.size() == 1 && !preprocess::is_folder_of_recordings(paths_[0])) {
      if (!png_.empty()) check_output("--png", png_, paths_[0]);
      if (wants_json_ && is_standard_output(png_)) {
        throw argument_error("--json needs standard output, which --png already takes");
      }
      return describe(input_, false);
    }
    if (!png_.empty()) throw argument_error("--png draws only one recording");
    const std::vector<std::filesystem::path> files = listed();
    for_each_recording(
        files, [&](std::size_t number) { describe({files[number], input_.options}, true); });
  }

 private:
  /// The paths as they were given, with the recordings of a folder in its place.
  std::vector<std::filesystem::path> listed() const {
    std::vector<std::filesystem::path> files;
    for (const std::filesystem::path& path : paths_) {
      std::vector<preprocess::task> inside;
      if (preprocess::is_folder_of_recordings(path)) {
        inside = preprocess::find_recordings({.inputs = {path}, .reading = input_.options});
      }
      if (inside.empty()) files.push_back(path);  // Reading it will say what is wrong.
      for (const preprocess::task& each : inside) files.push_back(each.input);
    }
    return files;
  }

  void describe(const recording_input& input, bool is_one_of_many) {
    io::reader file = input.open();
    progress_bar bar;
    const detail::recording_summary found =
        detail::summarize(file, input.stated_sensor(file), {.on_progress = std::ref(bar)});
    bar.clear();
    input.warn_of(file.warning_messages());
    if (found.count == 0) warn(input.path.string() + " holds no events");
    ordered_json figures = figures_of(input, file, found);
    if (!png_.empty()) detail::write_picture(png_, detail::draw_rate(found));
    if (is_standard_output(png_)) return;

    if (wants_json_) {
      figures["file"] = input.path.string();
      // A name may be any bytes, and in ASCII it cannot control a terminal.
      std::cout << figures.dump(-1, ' ', true, ordered_json::error_handler_t::replace) << '\n';
      return;
    }
    if (std::exchange(has_printed_, true)) std::cout << '\n';
    if (is_one_of_many) print_figure("file", input.path.string());
    for (const auto& [name, value] : figures.items()) print_figure(name, figure_text(name, value));
  }

  recording_input input_;
  std::vector<std::filesystem::path> paths_;
  std::filesystem::path png_;
  bool wants_json_ = false;
  bool has_printed_ = false;
};

}  // namespace

command info_command() {
  return make_command<info>(
      "info", "Describe recordings",
      "Times are microseconds on the sensor's clock. positive counts ON events, inversions the\n"
      "steps back in time, and out_of_range the events outside the sensor.\n"
      "Example: densefold info street.raw --png rate.png");
}

}  // namespace densefold::cli
