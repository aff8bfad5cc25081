#include "densefold/events/voxel_grid.hpp"

#include "events/recipe.hpp"

namespace densefold::events {
namespace {

using namespace densefold::detail;

recipe recipe_for(const voxel_options& options) {
  const bool is_tonic = options.convention == convention::tonic;
  return {.call = "voxel_grid",
          .slicing = {.mode = slicing_mode::voxel_bins,
                      .convention = options.convention,
                      .number = options.bins,
                      .start_us = options.start_us,
                      .end_us = options.end_us},
          .operation = {.sensor = options.sensor,
                        .rules = options.rules,
                        .accumulator = accumulator::weighted,
                        .output_type = is_tonic ? dtype::float64 : dtype::float32},
          .has_channel_axis = is_tonic,
          // tonic stores -1 in the polarity column, which a bool reads as true.
          .bool_polarity_is_unsigned = is_tonic,
          .dtype = options.dtype,
          .memory = options.memory};
}

}  // namespace

tensor voxel_grid(context& ctx, const view& events, const voxel_options& options) {
  return compute(ctx, events, recipe_for(options));
}

void voxel_grid_into(context& ctx, const view& events, const voxel_options& options,
                     const tensor_view& out) {
  compute_into(ctx, events, recipe_for(options), out);
}

extents voxel_grid_shape(context& ctx, const view& events, const voxel_options& options) {
  return shape_of(ctx, events, recipe_for(options));
}

stream stream_voxel_grid(const context& ctx, const voxel_options& options) {
  return open_stream(ctx, recipe_for(options));
}

}  // namespace densefold::events
