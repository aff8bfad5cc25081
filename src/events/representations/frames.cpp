#include "events/plan/recipe.hpp"

namespace densefold::detail {

recipe recipe_for(const events::frame_options& options) {
  recipe what = recipe::from("frames", options, {events::convention::tonic});
  what.slice_by({.number = options.bins,
                 .window_us = options.window_us,
                 .overlap = options.overlap,
                 .keep_partial = options.keep_partial},
                options.count, options.count_bins, "bins, window_us, count and count_bins");
  what.operation.accumulator = accumulator::count;
  what.operation.output_type = dtype::int16;
  what.operation.channels = options.merge_polarities ? 1 : 2;
  return what;
}

}  // namespace densefold::detail
