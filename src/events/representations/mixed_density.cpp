#include "events/plan/recipe.hpp"

namespace densefold::detail {

recipe recipe_for(const events::density_options& options) {
  constexpr auto rvt = events::convention::rvt;
  recipe what = recipe::from("mixed_density", options, {rvt});
  validate_range(what.call, "bins", options.bins, 1, 62);
  validate_range(what.call, "cutoff", options.cutoff.value_or(0), 0, INT8_MAX);
  what.slice_by(slicing_mode::doubling_bins, options.bins);
  what.operation.accumulator = accumulator::net;
  what.operation.output_type = dtype::int8;
  what.operation.cutoff = options.cutoff.value_or(-INT8_MIN);
  what.operation.wraps = options.wraps.value_or(options.convention == rvt);

  const auto [width, height] = what.operation.picture();
  what.shape = {options.bins, height, width};
  return what;
}

}  // namespace densefold::detail
