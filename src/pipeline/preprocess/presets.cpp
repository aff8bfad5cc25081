#include "pipeline/preprocess/presets.hpp"

#include "dispatch/operations/slicing.hpp"
#include "events/representations/descriptor.hpp"
#include "pipeline/checks.hpp"

namespace densefold::preprocess {
namespace {

using detail::fail;

void check_preset(const job& whole) {
  if (whole.preset == preset::none) return;
  const auto refuse_unless = [&](bool is_fine, std::string_view what) {
    if (!is_fine) fail<argument_error>("the preset ", name_in(whole.preset), " takes no ", what);
  };
  const events::representation own = preset_tensor(whole.preset, whole.tensor.options);
  const auto given = detail::shared_in(whole.tensor.options);
  refuse_unless(given.convention == detail::shared_in(own).convention,
                "other convention than its own");
  if (!is_rvt(whole.preset)) return;
  refuse_unless(given.transform.input_size().width == 0, "crop, flip or other transform");
  refuse_unless(!given.windows.list, "list of windows, but may be given their ends");
  refuse_unless(!whole.box_filter, "other filter of boxes than its own");
  refuse_unless(whole.container == container::hdf5, "other format than HDF5");
}

void check_labels(const job& whole) {
  using detail::option;
  using detail::the_option;
  const bool names_labels = !whole.labels_pattern.empty();
  if (!names_labels && !is_rvt(whole.preset)) {
    if (!whole.step_us && !whole.box_filter) return;
    fail<argument_error>(option(whole.step_us ? "step_us" : "box_filter"), " needs ",
                         the_option("labels"), ", or one of RVT's presets");
  }
  const auto* grid = std::get_if<events::voxel_options>(&whole.tensor.options);
  if (whole.preset == preset::dsec || !whole.map_pattern.empty() ||
      (grid != nullptr && !grid->rectify_map.empty())) {
    fail<argument_error>("labels would not follow ", option("rectify_map", "a rectification map"));
  }
  if (whole.filters.reverse_time) {
    fail<argument_error>("labels would not follow a reversal of time");
  }
  const auto given = detail::shared_in(whole.tensor.options);
  const events::windowing& windows = given.windows;
  const bool has_length = windows.duration_us != 0 || windows.count != 0;
  if (!has_length && !windows.list && whole.preset != preset::e2vid) {
    fail<argument_error>("labels need windows that can end at them; give windows with ",
                         option("duration_us"), " or ", option("count"));
  }
  if (names_labels && (given.start_us || given.end_us)) {
    fail<argument_error>("labels decide where windows lie, so there can be no ", option("start_us"),
                         " or ", option("end_us"));
  }
  if (!whole.step_us) return;
  if (*whole.step_us < 1 || *whole.step_us > detail::max_window_length) {
    fail<argument_error>(detail::setting("step_us", *whole.step_us), "; expected from 1 to 2^53");
  }
  if (windows.list || windows.ends_us || windows.step != 0) {
    fail<argument_error>(option("step_us"), " does not apply to windows that are listed, or have ",
                         "their ends or an overlap given");
  }
}

}  // namespace

preset parse_preset(std::string_view name) { return named<preset>(name); }
container parse_container(std::string_view name) { return named<container>(name); }

events::representation preset_tensor(preset which,
                                     const std::optional<events::representation>& chosen) {
  using namespace events;
  if (which == preset::none) {
    if (!chosen) fail<argument_error>("give a preset or a representation");
    return *chosen;
  }
  constexpr windowing every_50_ms{.duration_us = 50'000};
  representation own = voxel_options{.bins = 5, .normalize = true, .convention = convention::e2vid};
  if (which == preset::dsec) {
    own = voxel_options{
        .bins = 15, .normalize = true, .windows = every_50_ms, .convention = convention::dsec};
  } else if (is_rvt(which) && chosen && std::holds_alternative<density_options>(*chosen)) {
    own = density_options{.windows = every_50_ms, .convention = convention::rvt};
  } else if (is_rvt(which) && chosen && !std::holds_alternative<histogram_options>(*chosen)) {
    own = *chosen;
    detail::shared_in(own).windows = every_50_ms;
  } else if (is_rvt(which)) {
    own = histogram_options{.windows = every_50_ms, .convention = convention::rvt};
  }
  if (chosen && chosen->index() != own.index()) {
    fail<argument_error>("the preset ", name_in(which), " makes only voxel grids");
  }
  return own;
}

std::optional<events::sensor_size> sensor_of(preset which) {
  switch (which) {
    case preset::rvt_gen1: return gen1_sensor;
    case preset::rvt_gen4: return gen4_sensor;
    case preset::dsec: return events::sensor_size{640, 480};
    default: return std::nullopt;
  }
}

std::optional<io::box_filter> box_filter_of(const job& whole) {
  if (!is_rvt(whole.preset)) return whole.box_filter;
  return whole.preset == preset::rvt_gen4 ? io::box_filter::rvt_gen4 : io::box_filter::rvt_gen1;
}

std::optional<events::sensor_size> given_sensor(const job& whole) {
  const events::sensor_size taken = detail::shared_in(whole.tensor.options).transform.input_size();
  return whole.reading.sensor || taken.width == 0 ? whole.reading.sensor : taken;
}

void check_job(const job& whole) {
  check_preset(whole);
  check_labels(whole);
  if (!whole.map_pattern.empty() &&
      !std::holds_alternative<events::voxel_options>(whole.tensor.options)) {
    fail<argument_error>("only a voxel grid takes a rectification map");
  }
  detail::check_options(context::open("reference"), whole.tensor.options, whole.filters,
                        given_sensor(whole));
}

}  // namespace densefold::preprocess
