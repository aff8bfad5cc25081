#include "cli/tensor_job.hpp"
#include "cli/values.hpp"
#include "cli/window_flags.hpp"
#include "densefold/error.hpp"
#include "densefold/events/time_surface.hpp"

namespace densefold::cli {
namespace {

struct surface {
  tensor_job job;
  window_flags windows;
  events::surface_options options;

  std::vector<flag_group> flags() {
    return job.flags_with(
        {{"--tau", "DURATION", "The time in which a value decays to 1/e",
          [this](auto text) { options.tau_us = parse_length_us(text); }, required},
         windows.window_flag(),
         windows.bins_flag(),
         windows.overlap_flag(
             "Shared with the next window: a duration with --window, else a fraction [0]"),
         windows.partial_flag(),
         windows.merge_flag()},
        "float32 or float64 [float32; tonic: float64]");
  }

  void run() {
    if (windows.modes_given() != 1) throw argument_error("give exactly one of --window and --bins");
    windows.apply_to(options);
    job.run(options, events::stream_time_surface);
  }
};

}  // namespace

command surface_command() {
  return make_command<surface>(
      "surface", "Make time surfaces, (windows, 2, height, width)",
      "Give one of --window and --bins. A cell is exp(-age / tau) of its latest event at the\n"
      "window's end, or 0 before its first. Channel 0 is OFF and 1 is ON.\n"
      "Example: densefold surface street.raw --window 10ms --tau 20ms -o surfaces.npy");
}

}  // namespace densefold::cli
