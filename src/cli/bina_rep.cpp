#include "cli/tensor_job.hpp"
#include "cli/values.hpp"

namespace densefold::cli {
namespace {

struct bina_rep {
  tensor_job job;
  events::bina_rep_options options;

  std::vector<flag_group> flags() { return job.flags_with(own_flags(options), float_types); }

  void run() const { job.run(options); }
};

}  // namespace

std::vector<flag> own_flags(events::bina_rep_options& options) {
  return {{"--frames", "N", "How many frames [1]",
           [&options](auto text) { options.frames = parse_integer(text, 1); }},
          {"--bits", "N", "Time bins in each frame [8]",
           [&options](auto text) { options.bits = parse_integer(text, 1, 64); }}};
}

command bina_rep_command() {
  return make_command<bina_rep>(
      "bina-rep", "Make Bina-Rep frames, (frames, 2, height, width)",
      "A cell has a bit for each bin with an event, the oldest highest, and is scaled to 0 to 1.\n"
      "Example: densefold bina-rep street.raw --frames 2 --bits 8 -o frames.npy");
}

}  // namespace densefold::cli
