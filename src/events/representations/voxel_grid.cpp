#include "base/errors.hpp"
#include "events/plan/recipe.hpp"

namespace densefold::detail {
namespace {

/// Such a mask also has the pixels that were dropped before it, which the map may bring back in.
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
    fail<argument_error>(during("voxel_grid"), "rectify_map has ", what.rectify_map.size(),
                         " values; expected (", height, ", ", width, ", 2), as the sensor is");
  }
  const transform_tables& tables = transform_tables::of(what.transform);
  if (has_mask_after_dropping({tables.sensor, tables.remap, tables.table.data()})) {
    fail<argument_error>(during("voxel_grid"),
                         "with a rectify_map, a mask is of the sensor's own pixels; put it before "
                         "any crop or halve");
  }
}

}  // namespace

recipe recipe_for(const events::voxel_options& options) {
  using enum events::convention;
  recipe what = recipe::from("voxel_grid", options, {tonic, e2vid, dsec});
  what.slice_by(slicing_mode::voxel_bins, options.bins);
  const bool is_tonic = options.convention == tonic;
  const auto [width, height] = what.operation.picture();
  what.operation.accumulator = accumulator::weighted;
  what.operation.output_type = is_tonic ? dtype::float64 : dtype::float32;
  what.shape =
      is_tonic ? extents{options.bins, 1, height, width} : extents{options.bins, height, width};

  what.rectify_map = options.rectify_map;
  if (!what.rectify_map.empty()) validate_map(what);
  if (is_tonic || options.convention == e2vid) what.footprint = footprint::truncated;
  if (options.convention == dsec) what.footprint = footprint::dsec;

  if (options.normalize) {
    what.finish = {.finisher = finisher::normalize,
                   .output_type = what.operation.output_type,
                   .plane_size = what.shape->num_elements(),
                   .is_sample = options.convention == dsec};
  }
  return what;
}

}  // namespace densefold::detail
