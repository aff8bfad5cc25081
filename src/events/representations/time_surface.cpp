#include "events/plan/recipe.hpp"

namespace densefold::detail {
namespace {

void lower_time_surface(const events::representation& chosen, recipe& what) {
  const auto& options = std::get<events::surface_options>(chosen);
  what.slice_by({.number = options.bins,
                 .window_us = options.window_us,
                 .times_us = options.times_us,
                 .overlap = options.overlap,
                 .keep_partial = options.keep_partial});
  validate_tau(what.call, options.tau_us);
  what.operation.accumulator = accumulator::latest;
  what.operation.tau_us = options.tau_us;
  what.operation.output_type =
      options.convention == events::convention::tonic ? dtype::float64 : dtype::float32;
  what.operation.channels = options.merge_polarities ? 1 : 2;
}

}  // namespace

const descriptor& describe(const events::surface_options&) {
  using O = events::surface_options;
  static constexpr auto parameters =
      parameters_of<O>(member<&O::tau_us>{{.name = "tau_us",
                                           .flag = "--tau",
                                           .help = "The time in which a value decays to 1/e",
                                           .presence = presence::required}},
                       member<&O::bins>{common::bins}, member<&O::window_us>{common::window_us},
                       member<&O::times_us>{common::times_us}, member<&O::overlap>{common::overlap},
                       member<&O::keep_partial>{common::keep_partial},
                       member<&O::merge_polarities>{common::merge_polarities});
  static constexpr descriptor described{
      .name = "time_surface",
      .command = "surface",
      .summary = "Make time surfaces, (windows, 2, height, width)",
      .notes =
          "Give one of --window, --bins, --count, --ends and --windows. A cell is exp(-age / tau) "
          "of\n"
          "its latest event at the window's end, or 0 before its first. OFF comes before ON.\n"
          "Example: densefold surface street.raw --window 10ms --tau 20ms -o surfaces.npy",
      .parameters = parameters,
      .conventions = {events::convention::tonic},
      .is_dense = true,
      .lower = lower_time_surface,
      .picture = polarity_planes};
  return described;
}

}  // namespace densefold::detail
