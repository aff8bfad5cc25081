#include "events/plan/recipe.hpp"

namespace densefold::detail {
namespace {

/// Draws each pixel's newest event of each polarity. Younger events are brighter.
picture_layout tore_picture(const events::representation& what, events::sensor_size size) {
  const std::uint64_t depth = std::get<events::tore_options>(what).depth;
  const std::uint64_t pixels = size.width * size.height;
  constexpr float nearly_oldest = 10.4F;
  return {{2, size.height, size.width},
          2 * depth * pixels,
          1,
          [=](std::span<const float> group, std::uint64_t, std::uint64_t cell) {
            const float age = group[(1 - cell / pixels) * depth * pixels + cell % pixels];
            return std::max(nearly_oldest - age, 0.0F);
          }};
}

void lower_tore(const events::representation& chosen, recipe& what) {
  const auto& options = std::get<events::tore_options>(chosen);
  what.slice_by({.number = options.bins,
                 .window_us = options.window_us,
                 .times_us = options.times_us,
                 .keep_partial = options.keep_partial});
  what.operation.accumulator = accumulator::recent;
  what.operation.depth = options.depth;
  what.operation.output_type = dtype::float32;
  what.operation.channels = 2;
  // TORE puts ON before OFF, unlike the accumulator.
  what.operation.remap.flips_polarity = !what.operation.remap.flips_polarity;
}

}  // namespace

const descriptor& describe(const events::tore_options&) {
  using O = events::tore_options;
  static constexpr auto parameters = parameters_of<O>(
      member<&O::depth>{{"depth", "--depth", "How many events a pixel remembers of each polarity",
                         1, 32, presence::required}},
      member<&O::bins>{common::bins}, member<&O::window_us>{common::window_us},
      member<&O::times_us>{common::times_us}, member<&O::keep_partial>{common::keep_partial});
  static constexpr descriptor described{
      .name = "tore",
      .command = "tore",
      .summary = "Make TORE volumes, (windows, 2 depth, height, width)",
      .notes =
          "Give one of --window, --bins, --count, --ends and --windows. A cell is the logarithm of "
          "a\n"
          "recent event's age at the window's end, or 10.41 if there is none. ON comes before "
          "OFF.\n"
          "Example: densefold tore street.raw --depth 4 --window 50ms -o volumes.npy",
      .parameters = parameters,
      .is_dense = true,
      .lower = lower_tore,
      .picture = tore_picture};
  return described;
}

}  // namespace densefold::detail
