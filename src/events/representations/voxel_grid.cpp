#include "events/plan/recipe.hpp"

namespace densefold::detail {
namespace {

/// A mask that follows a crop also masks the cropped pixels, which the map may move back in.
bool has_mask_after_dropping(const pixel_mover& mover) {
  bool drops_some = false;
  for (std::int32_t y = 0; mover.rule.has_mask && y < mover.sensor.height; ++y) {
    for (std::int32_t x = 0; x < mover.sensor.width; ++x) {
      if (pixel_mover::is_kept(mover.moved(x, y))) continue;
      if (!mover.is_masked(x, y)) return false;
      drops_some = true;
    }
  }
  return drops_some;
}

void validate_map(const recipe& what) {
  const auto [width, height] = what.operation.sensor;
  if (what.rectify_map.size() != std::size_t{2} * width * height) {
    fail<argument_error>(during("voxel_grid"), option("rectify_map"), " has ",
                         what.rectify_map.size(), " values; expected (", height, ", ", width,
                         ", 2), as the sensor is");
  }
  const transform_tables& tables = transform_tables::of(what.transform);
  if (has_mask_after_dropping({tables.sensor, tables.remap, tables.table.data()})) {
    fail<argument_error>(during("voxel_grid"), "with ", option("rectify_map"),
                         ", a mask is of the sensor's own pixels; put it before any crop or halve");
  }
}

void lower_voxel_grid(const events::representation& chosen, recipe& what) {
  const auto& options = std::get<events::voxel_options>(chosen);
  using enum events::convention;
  what.slice_by(slicing_mode::voxel_bins, options.bins);
  const bool is_tonic = options.convention == tonic;
  const auto [width, height] = what.operation.picture();
  what.operation.accumulator = accumulator::weighted;
  what.operation.output_type = is_tonic ? dtype::float64 : dtype::float32;
  what.operation.channels = options.separate_polarities ? 2 : 1;
  what.operation.off_is_negative = !options.separate_polarities;
  what.shape = is_tonic || options.separate_polarities ? what.shape_of(options.bins)
                                                       : extents{options.bins, height, width};

  what.rectify_map = options.rectify_map;
  if (!what.rectify_map.empty()) validate_map(what);
  if (is_tonic || options.convention == e2vid) what.footprint = footprint::truncated;
  if (options.convention == dsec) what.footprint = footprint::dsec;

  if (options.normalize) {
    what.finish = {.finisher = finisher::normalize,
                   .output_type = what.operation.output_type,
                   .is_sample = options.convention == dsec};
  }
}

picture_layout voxel_picture(const events::representation& what, events::sensor_size size) {
  const bool is_separate = std::get<events::voxel_options>(what).separate_polarities;
  return is_separate ? polarity_planes(what, size) : signed_planes(what, size);
}

}  // namespace

const descriptor& describe(const events::voxel_options&) {
  using O = events::voxel_options;
  static constexpr auto parameters = parameters_of<O>(
      member<&O::bins>{{"bins", "--bins", "How many time bins", 1, INT64_MAX, presence::required}},
      member<&O::normalize>{{"normalize", "--normalize",
                             "Give the cells that are not 0 a mean of 0 and a deviation of 1"}},
      member<&O::rectify_map>{
          {"rectify_map", "--rectify",
           "A (height, width, 2) array, as .npy or HDF5: where each pixel's events move"}},
      member<&O::separate_polarities>{
          {"separate_polarities", "--separate-polarities",
           "An OFF and an ON plane for each bin, both of positive weights"}});
  static constexpr descriptor described{
      .name = "voxel_grid",
      .command = "voxel",
      .summary = "Make a voxel grid, (bins, height, width)",
      .notes =
          "Each event adds +1 (ON) or -1 (OFF), shared linearly between the two nearest bins.\n"
          "Example: densefold voxel street.raw --bins 5 -o grid.npy --png grid.png",
      .parameters = parameters,
      .conventions = {events::convention::tonic, events::convention::e2vid,
                      events::convention::dsec},
      .lower = lower_voxel_grid,
      .picture = voxel_picture};
  return described;
}

}  // namespace densefold::detail
