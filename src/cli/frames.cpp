#include "cli/tensor_job.hpp"
#include "cli/values.hpp"

namespace densefold::cli {
namespace {

struct frames {
  tensor_job job;
  events::frame_options options;

  std::vector<flag_group> flags() {
    return job.flags_with(own_flags(options), "Any integer or float type, as in uint8 [int16]");
  }

  void run() const { job.run(options); }
};

}  // namespace

std::vector<flag> own_flags(events::frame_options& options) {
  return {bins_flag(options.bins),
          {"--count-bins", "N", "N bins of equally many events; 1 gives an image",
           [&options](auto text) { options.count_bins = parse_integer(text, 1); }},
          partial_flag(options.keep_partial),
          merge_flag(options.merge_polarities)};
}

command frames_command() {
  return make_command<frames>(
      "frames", "Count events in frames, (frames, 2, height, width)",
      "Give one of --bins, --window, --count, --count-bins and --windows. OFF comes before ON.\n"
      "Example: densefold frames street.raw --window 50ms -o frames.npy --png frames.png");
}

}  // namespace densefold::cli
