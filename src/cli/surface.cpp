#include "cli/tensor_job.hpp"
#include "cli/values.hpp"

namespace densefold::cli {
namespace {

struct surface {
  tensor_job job;
  events::surface_options options;

  std::vector<flag_group> flags() { return job.flags_with(own_flags(options), float_types); }

  void run() const { job.run(options); }
};

}  // namespace

std::vector<flag> own_flags(events::surface_options& options) {
  return {{"--tau", "DURATION", "The time in which a value decays to 1/e",
           [&options](auto text) { options.tau_us = parse_length_us(text); }, required},
          bins_flag(options.bins),
          partial_flag(options.keep_partial),
          merge_flag(options.merge_polarities)};
}

command surface_command() {
  return make_command<surface>(
      "surface", "Make time surfaces, (windows, 2, height, width)",
      "Give one of --window, --bins, --count, --ends and --windows. A cell is exp(-age / tau) of\n"
      "its latest event at the window's end, or 0 before its first. OFF comes before ON.\n"
      "Example: densefold surface street.raw --window 10ms --tau 20ms -o surfaces.npy");
}

}  // namespace densefold::cli
