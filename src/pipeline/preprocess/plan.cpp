#include "pipeline/preprocess/plan.hpp"

#include "base/errors.hpp"
#include "densefold/io/array.hpp"
#include "dispatch/operations/event_math.hpp"
#include "events/representations/descriptor.hpp"
#include "io/table_columns.hpp"
#include "io/write/npy.hpp"
#include "pipeline/checks.hpp"
#include "pipeline/preprocess/discovery.hpp"
#include "pipeline/preprocess/labels.hpp"
#include "pipeline/preprocess/layout.hpp"
#include "pipeline/preprocess/presets.hpp"

namespace densefold::preprocess {
namespace {

using detail::fail;

/// The size is never inferred from the events, which would give each recording its own shape.
events::sensor_size choose_sensor(const job& whole, const io::reader& file, plan& made) {
  const std::optional<events::sensor_size> given = given_sensor(whole), own = file.sensor();
  if (given && own && given != own) {
    made.warnings.push_back(detail::concat("using the sensor ", given->width, "x", given->height,
                                           "; the file says ", own->width, "x", own->height));
  }
  for (const auto& sensor : {given, own, sensor_of(whole.preset)}) {
    if (sensor) return *sensor;
  }
  fail<data_error>("the file does not give the size of its sensor; set it with ",
                   detail::the_option("sensor"));
}

void take_times(const std::filesystem::path& path, owned_representation& tensor) {
  events::windowing& windows = detail::shared_in(tensor.options).windows;
  auto* times_us =
      detail::find_parameter<std::span<const std::int64_t>>(tensor.options, "times_us");
  if (windows.list) {
    windows.list = tensor.keep(io::read_windows(path));
  } else if (times_us != nullptr && !times_us->empty()) {
    *times_us = tensor.keep(io::read_window_ends(path));
  } else {
    windows.ends_us = tensor.keep(io::read_window_ends(path));
  }
}

void take_map(const std::filesystem::path& path, owned_representation& tensor) {
  auto& options = std::get<events::voxel_options>(tensor.options);
  options.rectify_map = tensor.keep(
      detail::pixel_map(io::read_array(path), options.sensor, path.string() + " has the shape"));
}

void default_to_e2vid_windows(events::voxel_options& options) {
  constexpr double events_per_pixel = 0.35;
  events::windowing& windows = options.windows;
  if (windows.list || windows.duration_us != 0 || windows.count != 0) return;
  const std::int64_t pixels = std::int64_t{options.sensor.width} * options.sensor.height;
  windows.count = std::max<std::int64_t>(pixels * events_per_pixel, 1);
}

}  // namespace

plan plan_for(const job& whole, const task& part, io::reader& file, std::uint64_t max_windows) {
  plan made{whole.tensor};
  made.data_name = whole.container == container::hdf5 ? layout::hdf5_data : layout::npy_data;
  detail::shared_in(made.tensor.options).sensor = choose_sensor(whole, file, made);
  if (std::filesystem::path(part.name).filename() != stem_of(part.input, whole.preset)) {
    made.warnings.push_back(detail::compose(
        "it shares its name with another input, and so is ", part.name,
        "; if both hold the same events, choose one with ", detail::the_option("match")));
  }
  if (!part.times.empty()) take_times(part.times, made.tensor);
  if (!part.map.empty()) take_map(part.map, made.tensor);
  if (whole.preset == preset::e2vid) {
    default_to_e2vid_windows(std::get<events::voxel_options>(made.tensor.options));
  }
  if (is_rvt(whole.preset)) {
    lay_out_for_rvt(made, whole, part, file, max_windows);
  } else if (!part.labels.empty()) {
    std::optional<window_labels> labels = take_labels(made, whole, part, file, max_windows);
    if (labels) lay_out_labels(made, std::move(*labels));
  }
  return made;
}

std::int64_t first_time_us(io::reader& file) {
  const detail::table_columns block(file.next_events());
  const std::int64_t first_us = block.t.empty() ? 0 : block.t.front();
  file.rewind();
  // A time that is out of range is reported once the events are checked.
  return std::clamp(first_us, -detail::max_time_us, detail::max_time_us);
}

std::string npy_of(std::span<const std::int64_t> values, const extents& item_shape) {
  const std::uint64_t count = values.size() / std::max<std::uint64_t>(item_shape.num_elements(), 1);
  return detail::npy_header(detail::descr_of(dtype::int64), count, item_shape)
      .append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

}  // namespace densefold::preprocess
