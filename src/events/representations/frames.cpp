#include "events/plan/recipe.hpp"

namespace densefold::detail {
namespace {

void lower_frames(const events::representation& chosen, recipe& what) {
  const auto& options = std::get<events::frame_options>(chosen);
  what.slice_by({.number = options.bins,
                 .window_us = options.window_us,
                 .overlap = options.overlap,
                 .keep_partial = options.keep_partial},
                options.count, options.count_bins);
  what.operation.accumulator = accumulator::count;
  what.operation.output_type =
      options.convention == events::convention::spikingjelly ? dtype::float32 : dtype::int16;
  what.operation.is_binary = options.binary;
  what.operation.channels = options.merge_polarities ? 1 : 2;
  what.make_windows_the_slices();
}

}  // namespace

const descriptor& describe(const events::frame_options&) {
  using O = events::frame_options;
  static constexpr auto parameters = parameters_of<O>(
      member<&O::bins>{common::bins}, member<&O::window_us>{common::window_us},
      member<&O::count>{{.name = "count", .presence = presence::alternative}},
      member<&O::count_bins>{{"count_bins", "--count-bins",
                              "N bins of equally many events; 1 gives an image", 1, INT64_MAX,
                              presence::alternative}},
      member<&O::overlap>{common::overlap}, member<&O::keep_partial>{common::keep_partial},
      member<&O::merge_polarities>{common::merge_polarities},
      member<&O::binary>{
          {"binary", "--binary", "1 where there is any event, in place of the count"}});
  static constexpr descriptor described{
      .name = "frames",
      .command = "frames",
      .summary = "Count events in frames, (frames, 2, height, width)",
      .notes =
          "Give one of --bins, --window, --count, --count-bins and --windows. OFF comes before "
          "ON.\n"
          "Example: densefold frames street.raw --window 50ms -o frames.npy --png frames.png",
      .parameters = parameters,
      .conventions = {events::convention::tonic, events::convention::spikingjelly},
      .types_help = "Any integer or float type, as in uint8 [int16; spikingjelly: float32]",
      .lower = lower_frames,
      .picture = polarity_planes};
  return described;
}

}  // namespace densefold::detail
