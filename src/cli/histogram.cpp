#include "cli/tensor_job.hpp"
#include "cli/values.hpp"

namespace densefold::cli {
namespace {

struct histogram {
  tensor_job job;
  events::histogram_options options;

  std::vector<flag_group> flags() { return job.flags_with(own_flags(options)); }

  void run() const { job.run(options); }
};

}  // namespace

std::vector<flag> own_flags(events::histogram_options& options) {
  return {bins_flag(options.bins, false),
          {"--cutoff", "N", "The greatest count [10]",
           [&options](auto text) { options.cutoff = parse_integer(text, 1, 255); }},
          overflow_flag(options.wraps)};
}

command histogram_command() {
  return make_command<histogram>(
      "histogram", "Make RVT's stacked histogram, (2 bins, height, width)",
      "All OFF bins come before all ON bins. For RVT's input from a 1280x720 recording:\n"
      "densefold histogram street.raw --bins 10 --cutoff 10 --convention rvt --halve \\\n"
      "    --window 50ms --ends timestamps_us.npy -o rvt.npy");
}

}  // namespace densefold::cli
