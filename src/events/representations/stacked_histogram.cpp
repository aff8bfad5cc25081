#include <algorithm>

#include "events/plan/recipe.hpp"

namespace densefold::detail {
namespace {

/// Draws each bin as one slice, by pairing its OFF plane with its ON plane.
picture_layout histogram_picture(const events::representation& what, events::sensor_size size) {
  const std::uint64_t bins = std::get<events::histogram_options>(what).bins;
  const std::uint64_t pixels = size.width * size.height;
  return {{2, size.height, size.width},
          2 * bins * pixels,
          bins,
          [=](std::span<const float> group, std::uint64_t bin, std::uint64_t cell) {
            return group[(cell / pixels * bins + bin) * pixels + cell % pixels];
          }};
}

void lower_stacked_histogram(const events::representation& chosen, recipe& what) {
  const auto& options = std::get<events::histogram_options>(chosen);
  what.slice_by(slicing_mode::time_bins, options.bins);
  what.operation.accumulator = accumulator::count;
  what.operation.output_type = dtype::uint8;
  what.operation.channels = 2;
  what.operation.wraps = options.wraps.value_or(options.convention == events::convention::rvt);

  const auto [width, height] = what.operation.picture();
  what.shape = {2 * options.bins, height, width};
  what.finish = {.finisher = finisher::stack_polarities,
                 .cutoff = static_cast<std::uint8_t>(std::min(options.cutoff, UINT8_MAX))};
}

}  // namespace

const descriptor& describe(const events::histogram_options&) {
  using O = events::histogram_options;
  static constexpr auto parameters =
      parameters_of<O>(member<&O::bins>{{"bins", "--bins", "How many time bins", 1, INT32_MAX}},
                       member<&O::cutoff>{{.name = "cutoff",
                                           .flag = "--cutoff",
                                           .help = "The greatest count, up to 255",
                                           .least = 1,
                                           .none = UINT8_MAX}},
                       member<&O::wraps>{common::wraps});
  static constexpr descriptor described{
      .name = "stacked_histogram",
      .command = "histogram",
      .summary = "Make RVT's stacked histogram, (2 bins, height, width)",
      .notes =
          "All OFF bins come before all ON bins. For RVT's input from a 1280x720 recording:\n"
          "densefold histogram street.raw --bins 10 --cutoff 10 --convention rvt --halve \\\n"
          "    --window 50ms --ends timestamps_us.npy -o rvt.npy",
      .parameters = parameters,
      .conventions = {events::convention::rvt},
      .only_type = dtype::uint8,
      .lower = lower_stacked_histogram,
      .picture = histogram_picture};
  return described;
}

}  // namespace densefold::detail
