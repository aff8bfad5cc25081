#include "cli/recording_input.hpp"

#include "cli/flag_names.hpp"
#include "cli/values.hpp"
#include "densefold/events/sensor.hpp"

namespace densefold::cli {

flag recording_input::file_flag() {
  return {"FILE", "PATH", "A Prophesee RAW recording (EVT2 or EVT3), or - for standard input",
          [this](std::string_view text) { path = text == "-" ? "/dev/stdin" : text; }, required};
}

flag recording_input::sensor_flag() {
  return {"--sensor", "WxH", "The sensor's size [what the file says]",
          [this](auto text) { sensor = parse_sensor(text); }};
}

io::recording recording_input::read() const {
  io::recording recording = io::read(path);
  for (const std::string& warning : recording.warnings) warn(path.string() + ": " + warning);
  if (recording.events.size() == 0) warn(path.string() + " holds no events");
  return recording;
}

events::sensor_size recording_input::sensor_for(context& ctx,
                                                const io::recording& recording) const {
  if (sensor) {
    if (recording.sensor && recording.sensor != sensor) {
      warn("using --sensor " + to_string(*sensor) + "; the file says " +
           to_string(*recording.sensor));
    }
    return *sensor;
  }
  if (recording.sensor) return *recording.sensor;
  const events::sensor_size inferred =
      with_flag_names([&] { return events::bounding_sensor(ctx, recording.events); });
  warn("the file does not give the sensor's size; inferred " + to_string(inferred) +
       " from the events, which may be too small. Set it with --sensor WxH");
  return inferred;
}

std::uint64_t count_inversions(const events::table& events) {
  std::uint64_t count = 0;
  for (std::size_t i = 1; i < events.size(); ++i) count += int{events.t[i] < events.t[i - 1]};
  return count;
}

std::string to_string(events::sensor_size sensor) {
  return std::to_string(sensor.width) + "x" + std::to_string(sensor.height);
}

}  // namespace densefold::cli
