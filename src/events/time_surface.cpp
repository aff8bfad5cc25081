#include "densefold/events/time_surface.hpp"

#include "core/fail.hpp"
#include "events/recipe.hpp"

namespace densefold::events {
namespace {

using namespace densefold::detail;

recipe recipe_for(const surface_options& options) {
  if ((options.bins != 0) == (options.window_us != 0)) {
    fail<argument_error>("time_surface: exactly one of bins and window_us must be above 0");
  }
  // Within these bounds a backend can hold 1 / tau in a float.
  if (!(options.tau_us >= 1e-30 && options.tau_us <= 1e30)) {
    fail<argument_error>("time_surface: tau_us is ", options.tau_us,
                         "; expected a positive number, from 1e-30 to 1e30");
  }
  const bool is_tonic = options.convention == convention::tonic;
  return {
      .call = "time_surface",
      .slicing = {.mode = options.bins != 0 ? slicing_mode::time_bins : slicing_mode::time_window,
                  .convention = options.convention,
                  .number = options.bins,
                  .window_us = options.window_us,
                  .overlap = options.overlap,
                  .keep_partial = options.keep_partial,
                  .start_us = options.start_us,
                  .end_us = options.end_us},
      .operation = {.sensor = options.sensor,
                    .rules = options.rules,
                    .tau_us = options.tau_us,
                    .accumulator = accumulator::latest,
                    .output_type = is_tonic ? dtype::float64 : dtype::float32,
                    .channels = options.merge_polarities ? 1U : 2U},
      .dtype = options.dtype,
      .memory = options.memory};
}

}  // namespace

tensor time_surface(context& ctx, const view& events, const surface_options& options) {
  return compute(ctx, events, recipe_for(options));
}

void time_surface_into(context& ctx, const view& events, const surface_options& options,
                       const tensor_view& out) {
  compute_into(ctx, events, recipe_for(options), out);
}

extents time_surface_shape(context& ctx, const view& events, const surface_options& options) {
  return shape_of(ctx, events, recipe_for(options));
}

stream stream_time_surface(const context& ctx, const surface_options& options) {
  return open_stream(ctx, recipe_for(options));
}

}  // namespace densefold::events
