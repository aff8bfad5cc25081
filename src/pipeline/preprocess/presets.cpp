#include "pipeline/preprocess/presets.hpp"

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
  refuse_unless(!whole.filters.reverse_time, "reversal of time, which its labels would not follow");
  refuse_unless(whole.container == container::hdf5, "other format than HDF5");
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
  } else if (is_rvt(which)) {
    own = histogram_options{.windows = every_50_ms, .convention = convention::rvt};
  }
  if (chosen && chosen->index() != own.index()) {
    fail<argument_error>("the preset ", name_in(which), " makes only ",
                         is_rvt(which) ? "histograms and mixed densities" : "voxel grids");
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

std::optional<events::sensor_size> given_sensor(const job& whole) {
  const events::sensor_size taken = detail::shared_in(whole.tensor.options).transform.input_size();
  return whole.reading.sensor || taken.width == 0 ? whole.reading.sensor : taken;
}

void check_job(const job& whole) {
  check_preset(whole);
  if (!whole.map_pattern.empty() &&
      !std::holds_alternative<events::voxel_options>(whole.tensor.options)) {
    fail<argument_error>("only a voxel grid takes a rectification map");
  }
  detail::check_options(context::open("reference"), whole.tensor.options, whole.filters,
                        given_sensor(whole));
}

}  // namespace densefold::preprocess
