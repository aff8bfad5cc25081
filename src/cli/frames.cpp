#include "densefold/events/frames.hpp"

#include "cli/tensor_job.hpp"
#include "cli/values.hpp"
#include "cli/window_flags.hpp"
#include "densefold/error.hpp"

namespace densefold::cli {
namespace {

struct frames {
  tensor_job job;
  window_flags windows;
  events::frame_options options;

  std::vector<flag_group> flags() {
    return job.flags_with(
        {windows.bins_flag(),
         windows.window_flag(),
         {"--count", "N", "Windows of N events",
          [this](auto text) { options.count = parse_integer(text, 1, std::int64_t{1} << 53); }},
         {"--count-bins", "N", "N windows of equally many events; 1 gives an image",
          [this](auto text) { options.count_bins = parse_integer(text, 1); }},
         windows.overlap_flag("Shared with the next window: a duration with --window, events with "
                              "--count, else a fraction [0]"),
         windows.partial_flag(),
         windows.merge_flag()},
        "Any integer or float type, as in uint8 [int16]");
  }

  void run() {
    if (windows.modes_given() + int{options.count != 0} + int{options.count_bins != 0} != 1) {
      throw argument_error("give exactly one of --bins, --window, --count and --count-bins");
    }
    windows.apply_to(options);
    job.run(options, events::stream_frames);
  }
};

}  // namespace

command frames_command() {
  return make_command<frames>(
      "frames", "Count events in frames, (frames, 2, height, width)",
      "Give one of --bins, --window, --count and --count-bins. Channel 0 is OFF and 1 is ON.\n"
      "Example: densefold frames street.raw --window 50ms -o frames.npy --png frames.png");
}

}  // namespace densefold::cli
