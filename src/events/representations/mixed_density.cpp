#include "events/plan/recipe.hpp"

namespace densefold::detail {
namespace {

void lower_mixed_density(const events::representation& chosen, recipe& what) {
  const auto& options = std::get<events::density_options>(chosen);
  what.slice_by(slicing_mode::doubling_bins, options.bins);
  what.operation.accumulator = accumulator::net;
  what.operation.output_type = dtype::int8;
  what.operation.cutoff = options.cutoff.value_or(-INT8_MIN);
  what.operation.wraps = options.wraps.value_or(options.convention == events::convention::rvt);

  const auto [width, height] = what.operation.picture();
  what.shape = {options.bins, height, width};
}

}  // namespace

const descriptor& describe(const events::density_options&) {
  using O = events::density_options;
  static constexpr auto parameters =
      parameters_of<O>(member<&O::bins>{{"bins", "--bins", "How many time bins", 1, 62}},
                       member<&O::cutoff>{{"cutoff", "--cutoff",
                                           "Clamp sums to between -N and N; or none", 0, INT8_MAX}},
                       member<&O::wraps>{common::wraps});
  static constexpr descriptor described{
      .name = "mixed_density",
      .command = "density",
      .summary = "Make RVT's mixed-density stack, (bins, height, width)",
      .notes =
          "The last channel is ON less OFF events; each one before it, of half as long a time.\n"
          "Example: densefold density street.raw --bins 10 --cutoff 32 --window 50ms -o stacks.npy",
      .parameters = parameters,
      .conventions = {events::convention::rvt},
      .only_type = dtype::int8,
      .lower = lower_mixed_density,
      .picture = signed_planes};
  return described;
}

}  // namespace densefold::detail
