#include "base/errors.hpp"
#include "events/plan/recipe.hpp"

namespace densefold::detail {

recipe recipe_for(const events::hats_options& options) {
  constexpr auto tonic = events::convention::tonic;
  recipe what = recipe::from("hats", options, {tonic});
  validate_range(what.call, "cell_size", options.cell_size, 1, max_sensor_side);
  validate_range(what.call, "patch_size", options.patch_size, 1, options.cell_size);
  if (options.patch_size % 2 == 0) {
    fail<argument_error>(during("hats"), setting("patch_size", options.patch_size),
                         "; expected an odd number");
  }
  validate_range(what.call, "max_age_us", options.max_age_us, 0, events::no_limit);
  validate_tau(what.call, options.tau_us);
  what.slice_by(slicing_mode::whole_span, 1);
  what.operation.output_type = dtype::float32;
  what.patches = {.sensor = what.operation.sensor,
                  .remap = what.operation.remap,
                  .cell_size = options.cell_size,
                  .patch_size = options.patch_size,
                  .max_age_us = options.max_age_us,
                  .tau_us = options.tau_us,
                  .is_linear = options.decay == events::decay::linear,
                  .may_be_negative = options.convention == tonic,
                  .only_last_quadrant = options.only_last_quadrant};
  what.shape = {what.patches->groups() / 2, 2, options.patch_size, options.patch_size};
  return what;
}

}  // namespace densefold::detail
