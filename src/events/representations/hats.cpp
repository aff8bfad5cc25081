#include "events/plan/recipe.hpp"

namespace densefold::detail {
namespace {

/// Draws each cell's patch at the cell's place on the sensor.
picture_layout hats_picture(const events::representation& what, events::sensor_size size) {
  const auto& options = std::get<events::hats_options>(what);
  const std::int64_t side = options.patch_size;
  const std::int64_t across = (size.width + options.cell_size - 1) / options.cell_size;
  const std::int64_t down = (size.height + options.cell_size - 1) / options.cell_size;
  const extents slice{2, down * side, across * side};
  return {slice, slice.num_elements(), 1,
          [=](std::span<const float> group, std::uint64_t, std::uint64_t cell) {
            const std::uint64_t x = cell % slice[2];
            const std::uint64_t y = cell / slice[2] % slice[1];
            const std::uint64_t patch =
                2 * (y / side * across + x / side) + cell / slice[2] / slice[1];
            return group[(patch * side + y % side) * side + x % side];
          }};
}

void lower_hats(const events::representation& chosen, recipe& what) {
  const auto& options = std::get<events::hats_options>(chosen);
  validate_range(what.call, "patch_size", options.patch_size, 1, options.cell_size);
  if (options.patch_size % 2 == 0) {
    fail<argument_error>(during("hats"), setting("patch_size", options.patch_size),
                         "; expected an odd number");
  }
  validate_tau(what.call, options.tau_us);
  what.slice_by(slicing_mode::whole_span, 1);
  what.operation.output_type = dtype::float32;
  what.hats = {.cell_size = options.cell_size,
               .patch_size = options.patch_size,
               .max_age_us = options.max_age_us,
               .tau_us = options.tau_us,
               .is_linear = options.decay == events::decay::linear,
               .may_be_negative = options.convention == events::convention::tonic,
               .only_last_quadrant = options.only_last_quadrant};
  const hats_rule rule{*what.hats, what.operation.sensor, what.operation.remap};
  what.shape = {rule.groups() / 2, 2, options.patch_size, options.patch_size};
}

}  // namespace

const descriptor& describe(const events::hats_options&) {
  using O = events::hats_options;
  static constexpr auto parameters = parameters_of<O>(
      member<&O::cell_size>{{"cell_size", "--cell", "Pixels on a cell's side", 1, max_sensor_side}},
      member<&O::patch_size>{{"patch_size", "--patch",
                              "Pixels on a patch's side: odd, and at most --cell", 1,
                              max_sensor_side}},
      member<&O::max_age_us>{{"max_age_us", "--max-age", "The oldest neighbour that counts", 0}},
      member<&O::tau_us>{{"tau_us", "--tau", "The time constant of its weight"}},
      member<&O::decay>{{.name = "decay",
                         .flag = "--decay",
                         .help = "exponential or linear",
                         .choices = {"exponential", "linear"}}},
      member<&O::only_last_quadrant>{{"only_last_quadrant"}});
  static constexpr descriptor described{
      .name = "hats",
      .command = "hats",
      .summary = "Make averaged time surfaces, (cells, 2, patch, patch)",
      .notes =
          "For each cell and polarity, the mean patch of earlier events around its events.\n"
          "Example: densefold hats street.raw --cell 10 --patch 5 --window 100ms -o hats.npy",
      .parameters = parameters,
      .conventions = {events::convention::tonic},
      .lower = lower_hats,
      .picture = hats_picture};
  return described;
}

}  // namespace densefold::detail
