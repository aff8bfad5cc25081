#include "events/plan/recipe.hpp"

namespace densefold::detail {

recipe recipe_for(const events::surface_options& options) {
  constexpr auto tonic = events::convention::tonic;
  recipe what = recipe::from("time_surface", options, {tonic});
  what.slice_by({.number = options.bins,
                 .window_us = options.window_us,
                 .times_us = options.times_us,
                 .overlap = options.overlap,
                 .keep_partial = options.keep_partial},
                0, 0, "bins, window_us and times_us");
  validate_tau(what.call, options.tau_us);
  what.operation.accumulator = accumulator::latest;
  what.operation.tau_us = options.tau_us;
  what.operation.output_type = options.convention == tonic ? dtype::float64 : dtype::float32;
  what.operation.channels = options.merge_polarities ? 1 : 2;
  return what;
}

}  // namespace densefold::detail
