#include "core/fail.hpp"
#include "events/recipe.hpp"

namespace densefold::detail {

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
  if (const std::size_t size = options.rectify_map.size();
      size != 0 && size != std::size_t{2} * what.operation.pixels()) {
    fail<argument_error>("voxel_grid: rectify_map has ", size, " values; expected (", height, ", ",
                         width, ", 2)");
  }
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
