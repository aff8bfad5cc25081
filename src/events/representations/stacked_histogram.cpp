#include <algorithm>

#include "events/plan/recipe.hpp"

namespace densefold::detail {

recipe recipe_for(const events::histogram_options& options) {
  constexpr auto rvt = events::convention::rvt;
  recipe what = recipe::from("stacked_histogram", options, {rvt});
  validate_range(what.call, "bins", options.bins, 1, INT32_MAX);
  validate_range(what.call, "cutoff", options.cutoff, 1, INT32_MAX);
  what.slice_by(slicing_mode::time_bins, options.bins);
  what.operation.accumulator = accumulator::count;
  what.operation.output_type = dtype::uint8;
  what.operation.channels = 2;
  what.operation.wraps = options.wraps.value_or(options.convention == rvt);

  const auto [width, height] = what.operation.picture();
  what.shape = {2 * options.bins, height, width};
  what.finish = {.finisher = finisher::stack_polarities,
                 .planes = 2 * static_cast<std::uint64_t>(options.bins),
                 .plane_size = what.operation.pixels(),
                 .cutoff = static_cast<std::uint8_t>(std::min(options.cutoff, UINT8_MAX))};
  return what;
}

}  // namespace densefold::detail
