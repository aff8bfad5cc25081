#include "cli/flags/input.hpp"

#include "cli/flags/values.hpp"
#include "cli/terminal.hpp"
#include "pipeline/summary.hpp"

namespace densefold::cli {

flag recording_input::file_flag() {
  return {"FILE", "PATH",
          "A recording (RAW, AEDAT, HDF5, a ROS bag, NumPy, text...), or - for standard input",
          [this](std::string_view text) { path = text == "-" ? "/dev/stdin" : text; }, required};
}

flag_group recording_input::option_flags() {
  using enum io::time_unit;
  return {
      "Input",
      {{"--sensor", "WxH", "The sensor's size [what the file says]",
        [this](auto text) { options.sensor = parse_sensor(text); }},
       {"--stream", "NAME",
        "In a file with several: left, right, a topic, an id or a name [the first]",
        [this](auto text) { options.stream = text; }},
       {"--columns", "LIST",
        "For tables, as in x,y,p,t; _ skips a column [by names, or else values]",
        [this](auto text) { options.columns = text; }},
       {"--time-unit", "UNIT",
        "For tables: s, ms, us or ns [by name; else us, or s with fractions]",
        [this](auto text) {
          options.time_unit =
              parse_choice<io::time_unit>(text, {{"s", s}, {"ms", ms}, {"us", us}, {"ns", ns}});
        }},
       {"--shift-time", "", "For Prophesee's files: the clock that Metavision shows by default",
        [this](auto) { options.shift_time = true; }},
       {"--input-format", "NAME", "For bytes with no header: evt2, evt21, evt3, evt4 or atis-bin",
        [this](auto text) { options.input_format = text; }},
       {"--one-based", "", "For a table whose x and y count from 1, as MATLAB's often do",
        [this](auto) { options.one_based = true; }}}};
}

std::optional<events::sensor_size> recording_input::stated_sensor(const io::reader& file) const {
  const std::optional<events::sensor_size> files_own = file.sensor();
  const std::optional<events::sensor_size> sensor = options.sensor;
  if (sensor && files_own && files_own != sensor) {
    warn("using --sensor " + to_string(*sensor) + "; the file says " + to_string(*files_own));
  }
  return sensor ? sensor : files_own;
}

events::sensor_size recording_input::sensor_of(io::reader& file, bool may_guess) const {
  if (const std::optional<events::sensor_size> stated = stated_sensor(file)) return *stated;
  if (!may_guess) {
    detail::fail<data_error>(path.string(),
                             " does not give the sensor's size, on which a flip, a "
                             "crop or a new size depends; set it with --sensor");
  }
  file.make_rewindable();
  progress_bar bar;
  const events::sensor_size bounds =
      detail::summarize(file, {}, {.on_progress = bar.for_first_pass()}).bounds;
  file.rewind();
  return inferred_sensor(bounds);
}

events::sensor_size recording_input::inferred_sensor(events::sensor_size bounds) const {
  warn(path.string() + ": the file does not give the sensor's size; inferred " + to_string(bounds) +
       " from the events, which may be too small. Set it with --sensor WxH");
  return bounds;
}

std::string to_string(events::sensor_size sensor) {
  return std::to_string(sensor.width) + "x" + std::to_string(sensor.height);
}

}  // namespace densefold::cli
