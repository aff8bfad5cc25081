#include "densefold/events/frames.hpp"

#include "core/fail.hpp"
#include "events/recipe.hpp"

namespace densefold::events {
namespace {

using namespace densefold::detail;

slicing_mode mode_of(const frame_options& options) {
  const int given = int{options.bins != 0} + int{options.window_us != 0} + int{options.count != 0} +
                    int{options.count_bins != 0};
  if (given != 1) {
    fail<argument_error>(
        "frames: exactly one of bins, window_us, count and count_bins must be "
        "above 0, but ",
        given, " are set");
  }
  if (options.bins != 0) return slicing_mode::time_bins;
  if (options.window_us != 0) return slicing_mode::time_window;
  return options.count != 0 ? slicing_mode::count : slicing_mode::count_bins;
}

recipe recipe_for(const frame_options& options) {
  return {.call = "frames",
          .slicing = {.mode = mode_of(options),
                      .convention = options.convention,
                      .number = options.bins + options.count + options.count_bins,
                      .window_us = options.window_us,
                      .overlap = options.overlap,
                      .keep_partial = options.keep_partial,
                      .start_us = options.start_us,
                      .end_us = options.end_us},
          .operation = {.sensor = options.sensor,
                        .rules = options.rules,
                        .accumulator = accumulator::count,
                        .output_type = dtype::int16,
                        .channels = options.merge_polarities ? 1U : 2U},
          .dtype = options.dtype,
          .memory = options.memory};
}

}  // namespace

tensor frames(context& ctx, const view& events, const frame_options& options) {
  return compute(ctx, events, recipe_for(options));
}

void frames_into(context& ctx, const view& events, const frame_options& options,
                 const tensor_view& out) {
  compute_into(ctx, events, recipe_for(options), out);
}

extents frames_shape(context& ctx, const view& events, const frame_options& options) {
  return shape_of(ctx, events, recipe_for(options));
}

stream stream_frames(const context& ctx, const frame_options& options) {
  return open_stream(ctx, recipe_for(options));
}

}  // namespace densefold::events
