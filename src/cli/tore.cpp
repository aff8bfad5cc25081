#include "cli/tensor_job.hpp"
#include "cli/values.hpp"

namespace densefold::cli {
namespace {

struct tore {
  tensor_job job;
  events::tore_options options;

  std::vector<flag_group> flags() { return job.flags_with(own_flags(options), float_types); }

  void run() const { job.run(options); }
};

}  // namespace

std::vector<flag> own_flags(events::tore_options& options) {
  return {{"--depth", "N", "How many events a pixel remembers of each polarity",
           [&options](auto text) { options.depth = parse_integer(text, 1, 32); }, required},
          bins_flag(options.bins),
          partial_flag(options.keep_partial)};
}

command tore_command() {
  return make_command<tore>(
      "tore", "Make TORE volumes, (windows, 2 depth, height, width)",
      "Give one of --window, --bins, --count, --ends and --windows. A cell is the logarithm of a\n"
      "recent event's age at the window's end, or 10.41 if there is none. ON comes before OFF.\n"
      "Example: densefold tore street.raw --depth 4 --window 50ms -o volumes.npy");
}

}  // namespace densefold::cli
