#include "cli/tensor_job.hpp"
#include "cli/values.hpp"
#include "densefold/events/voxel_grid.hpp"

namespace densefold::cli {
namespace {

struct voxel {
  tensor_job job;
  events::voxel_options options;

  std::vector<flag_group> flags() {
    return job.flags_with(
        {{"--bins", "N", "How many time bins",
          [this](auto text) { options.bins = parse_integer(text, 1); }, required}},
        "float32 or float64 [float32; tonic: float64]");
  }

  void run() const { job.run(options, events::stream_voxel_grid); }
};

}  // namespace

command voxel_command() {
  return make_command<voxel>(
      "voxel", "Make a voxel grid, (bins, height, width)",
      "Each event adds +1 (ON) or -1 (OFF), shared linearly between the two nearest bins.\n"
      "Example: densefold voxel street.raw --bins 5 -o grid.npy --png grid.png");
}

}  // namespace densefold::cli
