#include "cli/tensor_job.hpp"
#include "cli/values.hpp"

namespace densefold::cli {
namespace {

struct density {
  tensor_job job;
  events::density_options options;

  std::vector<flag_group> flags() { return job.flags_with(own_flags(options)); }

  void run() const { job.run(options); }
};

}  // namespace

std::vector<flag> own_flags(events::density_options& options) {
  return {bins_flag(options.bins, false),
          {"--cutoff", "N", "Clamp sums to between -N and N; or none [32]",
           [&options](auto text) {
             options.cutoff.reset();
             if (text != "none") options.cutoff = parse_integer(text, 0, 127);
           }},
          overflow_flag(options.wraps)};
}

command density_command() {
  return make_command<density>(
      "density", "Make RVT's mixed-density stack, (bins, height, width)",
      "The last channel is ON less OFF events; each one before it, of half as long a time.\n"
      "Example: densefold density street.raw --bins 10 --cutoff 32 --window 50ms -o stacks.npy");
}

}  // namespace densefold::cli
