#include "events/plan/recipe.hpp"

namespace densefold::detail {

recipe recipe_for(const events::tore_options& options) {
  recipe what = recipe::from("tore", options, {});
  what.slice_by({.number = options.bins,
                 .window_us = options.window_us,
                 .times_us = options.times_us,
                 .keep_partial = options.keep_partial},
                0, 0, "bins, window_us and times_us");
  validate_range(what.call, "depth", options.depth, 1, 32);
  what.operation.accumulator = accumulator::recent;
  what.operation.depth = options.depth;
  what.operation.output_type = dtype::float32;
  what.operation.channels = 2;
  // ON comes first.
  what.operation.remap.flips_polarity = !what.operation.remap.flips_polarity;
  return what;
}

}  // namespace densefold::detail
